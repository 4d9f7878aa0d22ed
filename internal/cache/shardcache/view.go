// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"sync/atomic"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// view is what lookups can rely on. It is never changed once it is published.
// It is narrowed before objects leave the cache, and widened after they have come.
type view struct {
	// share is what is cached for the replica's own sake, and always the part of that which never moves.
	share, always hashrange.Set
	// dormant is set until the informer runs, and while the server lacks the resource.
	// Lookups then get what is in the cache, as from a stock informer.
	dormant bool
	// whole counts those who have every object kept for good.
	whole int
	// complete are the ranges in which a missing object is really absent.
	complete hashrange.Set
	// lagging are ranges that may be older than the admission of the keys in gained.
	gained, lagging hashrange.Set
	// directory is set while it knows every name.
	directory   *directory
	undecodable Undecodable
	// replaced is closed when there is a newer view.
	replaced chan struct{}
}

// narrow must precede the evictions that h calls for.
func (v *view) narrow(h extent) {
	v.share = h.share
	v.complete = v.complete.Intersect(h.cached)
	if !h.byName {
		v.directory = nil
	}
}

// views publishes them.
type views struct {
	atomic.Pointer[view]
	mu sync.Mutex
}

func newViews(always hashrange.Set) *views {
	vs := &views{}
	// Before its first list has ended, a stock informer too answers with what it has.
	vs.Store(&view{share: always, always: always, complete: always, dormant: true, replaced: make(chan struct{})})
	return vs
}

func (vs *views) update(change func(*view)) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	old := vs.Load()
	next := *old
	next.replaced = make(chan struct{})
	change(&next)
	vs.Store(&next)
	close(old.replaced)
}

// wake has the lookups that wait look again.
func (vs *views) wake() {
	vs.update(func(*view) {})
}

func (vs *views) complete(ranges hashrange.Set) {
	vs.update(func(v *view) { v.complete = v.complete.Union(ranges) })
}
