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
	"github.com/knshard/knshard/internal/hashrange"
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
	o := options{key: hashrange.Namespace, drainLimit: adapter.DrainLimit}
	for _, opt := range opts {
		opt(&o)
	}
	adapter.Must(ctx, o.validate())
	mode := &adapter.Mode{Key: o.key, Leased: true, Named: adapter.Types{}.With(o.sharded...)}
	ctx, err := controllers.WithLeases(ctx, component, mode, o.drainLimit)
	adapter.Must(ctx, err)
	return ctx
}

func (o *options) validate() error {
	switch {
	case o.drainLimit <= 0:
		return fmt.Errorf("bucket.WithDrainLimit: the limit (%v) must be positive", o.drainLimit)
	case o.key == hashrange.UID && (len(o.sharded) == 0 || slices.Contains(o.sharded, nil)):
		return errors.New("bucket.ByUID: pass an empty object of each type to shard, such as &v1.Widget{}")
	}
	return nil
}
