// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/tracker"

	"github.com/knshard/knshard/internal/adapter"
)

// construction is what Wrap learns while a constructor runs.
//
// knative asks the context for a tracker whenever it makes a controller. While the
// constructor runs, that is how its controller gets one of ours. Afterwards it
// shows that the context is being used to start a controller at run time.
type construction struct {
	parts *adapter.Parts
	// primary is set by For.
	primary runtime.Object
	done    atomic.Bool

	mu       sync.Mutex
	trackers []*followingTracker
}

type constructionKey struct{}

// trackerProbe has a value for knative's key, which is private, and for no other.
var trackerProbe = controller.WithTracker(context.Background(), &followingTracker{})

type constructorContext struct {
	context.Context
	construction *construction
}

func (c *construction) context(ctx context.Context) context.Context {
	return constructorContext{ctx, c}
}

func (ctx constructorContext) Value(key any) any {
	if key == (constructionKey{}) {
		return ctx.construction
	}
	value := ctx.Context.Value(key)
	if trackerProbe.Value(key) == nil {
		return value
	}
	c := ctx.construction
	if c.done.Load() {
		c.noteController()
		return value
	}
	if _, ours := value.(*followingTracker); value != nil && !ours {
		return value
	}
	t := newFollowingTracker(c, controller.GetTrackerLease(ctx))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trackers = append(c.trackers, t)
	return tracker.Interface(t)
}

// noteController keeps the key whose reconcile makes a controller on this replica. Its next owner would start a second.
func (c *construction) noteController() {
	r := c.parts.Replica.Readers.StartsController()
	if r.Reconciles() && !r.Everywhere {
		c.parts.Replica.Engine.Pin(r.Place.Hash)
	}
}

// bindTrackers gives a controller the tracker that was made for it. The constructor may have put another around that.
func (c *construction) bindTrackers(r *runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.trackers {
		if len(c.trackers) == 1 || r.impl.Tracker == tracker.Interface(t) {
			t.bind(r)
		}
	}
}
