// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/adapter/ducks"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// WithShardSelector turns fixed mode on: this replica caches and reconciles
// what selector matches. A selector is one or more calls, joined by ||, such as
//
//	shardRange(object.metadata.namespace, '0x0000000000000000', '0x8000000000000000')
//
// all on object.metadata.namespace or all on object.metadata.uid. An invalid
// one stops the process, since an informer would retry it for ever.
func WithShardSelector(ctx context.Context, selector string) context.Context {
	s, err := hashrange.Parse(selector)
	adapter.Must(ctx, err)
	ctx, err = adapter.WithMode(ctx, &adapter.Mode{Mode: replica.Mode{Key: s.Key, Fixed: s.Ranges}})
	adapter.Must(ctx, err)
	return ctx
}

// GetShardSelector returns the selector of fixed mode in its canonical form,
// or the empty string in any other mode.
func GetShardSelector(ctx context.Context) string {
	if m := adapter.GetMode(ctx); m != nil {
		return m.Selector().String()
	}
	return ""
}

// WithFullCache keeps the types of objs whole on every replica, in either mode.
// No read of such a type ever waits. In fixed mode, if its events enqueue keys,
// wrap the controllers in bucket.Controllers.
func WithFullCache(ctx context.Context, objs ...runtime.Object) context.Context {
	adapter.Must(ctx, adapter.CheckTypes("sharding.WithFullCache", objs))
	return adapter.WithSettings(ctx, func(s *replica.Settings) { s.Whole = s.Whole.With(objs...) })
}

// WithShardedDucks shards the duck-typed informers of resources too. It needs
// the namespace key. What is referred to in another replica's namespace is
// borrowed, as from any sharded informer. Cluster-scoped resources stay whole.
//
// A duck informer starts when it is first asked for. That call returns once the
// informer has every range that this replica reconciles.
func WithShardedDucks(ctx context.Context, resources ...schema.GroupResource) context.Context {
	ctx, err := ducks.WithSharded(ctx, resources)
	adapter.Must(ctx, err)
	return ctx
}

// OnEviction has forget called with the key of each object that informer gives
// up to another replica, so that a reconciler can drop what it keeps in memory
// for it. The object still exists: clean up nothing outside the process. If it stays
// cached because it is borrowed, forget is called now, and again when it leaves.
//
// Calls come one at a time, and may name a key that has no state. Ranges that
// this replica gains wait until they have returned. With sharding off, and for a
// type that is whole, there are none.
func OnEviction(informer cache.SharedInformer, forget func(types.NamespacedName)) {
	if forget == nil {
		panic("sharding.OnEviction was given a nil function") // It would otherwise be found at the first handover.
	}
	shardcache.OnEviction(informer.GetStore(), forget)
}

// Owns reports whether obj is in this replica's ranges. With sharding off it
// always is. In lease mode the answer can change at any time, and in fixed mode
// it is also true on a standby.
//
// ctx may be main's, a controller constructor's, or that of a reconcile under bucket.Controllers.
func Owns(ctx context.Context, obj metav1.Object) bool {
	if p := adapter.GetParts(ctx); p != nil {
		return p.Replica.Owns(obj)
	}
	m := adapter.GetMode(ctx)
	return m == nil || m.Owns(obj)
}

// TweakListOptions returns a function that adds fixed mode's selector to the
// requests of an informer that is built by hand. A server may ignore the
// selector, so check each object with Owns. In lease mode the function changes
// nothing, because such an informer cannot follow ranges that move.
//
// Never use it for DeleteCollection: a server that ignores the selector
// deletes everything.
func TweakListOptions(ctx context.Context) func(*metav1.ListOptions) {
	selector := GetShardSelector(ctx)
	return func(opts *metav1.ListOptions) {
		if selector != "" {
			opts.ShardSelector = selector
		}
	}
}
