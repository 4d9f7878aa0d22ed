// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/shard"
	"github.com/knshard/knshard/internal/table"
)

// Option changes what WithLeases does.
type Option func(*options)

type options struct {
	key        hashrange.Key
	sharded    []runtime.Object
	drainLimit time.Duration
}

// ByUID shards the types of objs by UID, and keeps all others whole. Use it
// when most objects are in one namespace. Every constructor must then name its
// primary type with For.
func ByUID(objs ...runtime.Object) Option {
	return func(o *options) {
		o.key, o.sharded = hashrange.UID, append(o.sharded, objs...)
	}
}

// WithDrainLimit sets how long a handover waits for running reconciles before
// it cancels them. The default is 20 s. Keep the pod's grace period 10 s longer.
func WithDrainLimit(limit time.Duration) Option {
	return func(o *options) { o.drainLimit = limit }
}

// WithLeases turns lease mode on, in place of stock leader election. Pass the
// component that sharedmain gets, and wrap the constructors in Controllers.
// Timing comes from config-leader-election.
//
// When ctx is done the replica drains and hands its rows over, and only then is
// the returned context done. Unless ctx has a readiness handler, the returned
// one has: it passes from when the replica has joined until it leaves.
func WithLeases(ctx context.Context, component string, opts ...Option) context.Context {
	o := options{key: hashrange.Namespace, drainLimit: shard.DrainLimit}
	for _, opt := range opts {
		opt(&o)
	}
	name, err := table.NewComponent(component)
	switch log := logging.FromContext(ctx); {
	case err != nil:
		log.Fatal("bucket.WithLeases: ", err)
	case o.drainLimit <= 0:
		log.Fatalf("bucket.WithDrainLimit: the limit (%v) must be positive", o.drainLimit)
	case o.key == hashrange.UID && (len(o.sharded) == 0 || slices.Contains(o.sharded, nil)):
		log.Fatal("bucket.ByUID: pass an empty object of each type to shard, such as &v1.Widget{}")
	}

	sharded, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := newMember(component, name, o.drainLimit, stop)
	context.AfterFunc(ctx, m.leave)

	sharded = shard.WithMode(sharded, &shard.Mode{Key: o.key, Leases: m, Named: shard.Types{}.With(o.sharded...)})
	sharded = withDefaults{sharded, injection.AddReadiness(context.Background(), m.serveReadiness)}
	// With no elector at all, a controller that is not wrapped would lead on every replica.
	sharded = leaderelection.WithStatefulSetElectorBuilder(sharded, leaderelection.ComponentConfig{Component: component}, tripwire{m})
	return sharedmain.WithHADisabled(sharded)
}

// withDefaults has the values of defaults wherever its Context has none.
type withDefaults struct {
	context.Context
	defaults context.Context
}

func (c withDefaults) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.defaults.Value(key)
}
