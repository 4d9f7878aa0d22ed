// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/adapter/controllers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// Option changes what WithLeases does.
type Option func(*options)

type options struct {
	// sharded has the types that were named for each shard key.
	sharded map[hashrange.Key][]runtime.Object
	limits  replica.Limits
}

// ByOwner divides the types of objs so that children follow their owners, and
// keeps all others whole. Use it when most objects are in one namespace. Every
// constructor must then name its primary type with For.
//
// A key belongs to the replica that has the hash of its namespace and name. That
// replica caches the key's object, and the objects of these types that it
// controls, by their ownerReferences. A lister's List returns that share. Its Get
// answers as under stock, and the replica then watches that name too.
//
// Memory and work are divided, and traffic is not: every replica receives every event.
func ByOwner(objs ...runtime.Object) Option {
	return by(hashrange.Owner, objs)
}

// ByUID shards the types of objs by UID, and keeps all others whole. The API
// server can filter on that, but it separates children from their owners: if one
// of the types controls another, use ByOwner. Every constructor must name its
// primary type with For.
func ByUID(objs ...runtime.Object) Option {
	return by(hashrange.UID, objs)
}

func by(key hashrange.Key, objs []runtime.Object) Option {
	return func(o *options) { o.sharded[key] = append(o.sharded[key], objs...) }
}

// WithDrainLimit sets how long a handover waits for running reconciles before
// it cancels them. The default is 20 s. Keep the pod's grace period 10 s longer.
//
// A replica that is stopped spends the part of this time that its reconciles do
// not need on working, while the others read its share. Raise the limit if
// reading a share takes longer.
func WithDrainLimit(limit time.Duration) Option {
	return func(o *options) { o.limits.Drain = limit }
}

// WithMemoryLimit has a replica keep within bytes, as it does by default within its
// container's memory limit. Keys whose objects fit in no replica then wait, and the
// log says how many more replicas they need. If both limits are set, the lower counts.
//
// Use it where the container's limit cannot be seen, or is shared with other
// processes. GOMEMLIMIT is soft, and never makes a key wait.
func WithMemoryLimit(bytes int64) Option {
	return func(o *options) { o.limits.Memory = &bytes }
}

// WithoutMemoryLimit makes a replica cache whatever it is given, even beyond its
// container's memory limit, and leaves the garbage collector's settings alone.
func WithoutMemoryLimit() Option {
	return func(o *options) { o.limits.Unlimited = true }
}

// WithLeases turns lease mode on, in place of stock leader election. Pass the
// component that sharedmain gets, and wrap the constructors in Controllers.
// Timing comes from config-leader-election. If POD_UID is set from the field
// metadata.uid, a container that restarts takes its keys back at once.
//
// When ctx is done the replica drains and hands its rows over, and only then is
// the returned context done. Unless ctx has a readiness handler, the returned
// one has, which follows Ready.
func WithLeases(ctx context.Context, component string, opts ...Option) context.Context {
	o := options{sharded: map[hashrange.Key][]runtime.Object{}, limits: replica.Limits{Drain: replica.DrainLimit}}
	for _, opt := range opts {
		opt(&o)
	}
	adapter.Must(ctx, o.validate())
	mode := &adapter.Mode{Mode: replica.Mode{Key: hashrange.Namespace, Leased: true}}
	for key, objs := range o.sharded {
		mode.Key = key
		mode.Named = replica.Types{}.With(objs...)
	}
	ctx, err := controllers.WithLeases(ctx, component, mode, o.limits.Drain)
	adapter.Must(ctx, err)
	mode.MemoryLimit = o.limits.FollowMemory(ctx)
	return ctx
}

// Ready is for a program that serves its own readiness probe. Pass it the context
// that WithLeases returned, or one derived from that. It returns nil from when
// the replica has joined until it starts to leave, and otherwise the reason. It
// does not block. Outside lease mode it always returns nil.
func Ready(ctx context.Context) error {
	return controllers.Ready(ctx)
}

func (o *options) validate() error {
	if len(o.sharded) > 1 {
		return errors.New("both bucket.ByOwner and bucket.ByUID are set, and a component has one shard key: name all the types in ByOwner")
	}
	option := map[hashrange.Key]string{hashrange.Owner: "ByOwner", hashrange.UID: "ByUID"}
	for key, objs := range o.sharded {
		if len(objs) == 0 || slices.Contains(objs, nil) {
			return fmt.Errorf("bucket.%s: pass an empty object of each type to shard, such as &v1.Widget{}", option[key])
		}
	}
	return o.limits.Validate("bucket")
}
