// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package backlog

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/cache/wake"
)

// sentinelNamespace is that of no object: a name cannot hold a percent sign.
const sentinelNamespace = "%flush"

// transit is allowed for the steps at which nothing can see a key: between the
// queue's lanes, from the queue to Take, and from Done back to the queue.
const transit = 50 * time.Millisecond

// flush is a call of Flush. The Backlog's lock guards it.
type flush struct {
	awaits func(types.NamespacedName) bool
	// searching is set while keys that were in the queue at the call may still come up.
	searching bool
	sentinels sets.Set[string]
	// owed are the keys that it waits for. One is true once a reconcile of it has begun since the call.
	owed    map[string]bool
	changed wake.Signal
}

// Flush reports whether each key that is enqueued now, and that awaits is true of, has been
// reconciled before ctx has ended. skipped returns the keys that will be added once they are admitted.
//
// A work queue does not show its keys, so a sentinel follows them through each lane. Meanwhile
// other keys that come out of a long queue are put back, and are fed a few at a time.
func (b *Backlog) Flush(ctx context.Context, awaits func(types.NamespacedName) bool, skipped func() []types.NamespacedName) bool {
	f := &flush{awaits: awaits, searching: true, sentinels: sets.New[string](), owed: map[string]bool{}, changed: wake.New()}
	b.locked(func() {
		b.flushes = append(b.flushes, f)
		// The queue hides a key that was added while it ran, and one that waits for its retry.
		b.hurry(f, maps.Keys(b.running.Union(b.failed)))
	})
	defer b.locked(func() {
		b.flushes = slices.DeleteFunc(b.flushes, func(other *flush) bool { return other == f })
	})
	// Keys go from running to skipped, to waiting, to the queue. So none is missed if they are searched in that order.
	var names []string
	for _, key := range skipped() {
		names = append(names, nameOf(key))
	}
	b.locked(func() {
		b.hurry(f, slices.Values(names))
		b.hurry(f, maps.Keys(b.waiting))
	})

	time.Sleep(transit)
	b.locked(func() {
		if b.queue.Len() > 0 {
			b.queue.Add(b.newSentinel(f))
			b.queue.AddFast(b.newSentinel(f))
		}
	})
	if !b.await(ctx, f, func() bool { return len(f.sentinels) == 0 }) {
		return false
	}
	time.Sleep(transit)
	b.locked(func() { f.searching = false })
	return b.await(ctx, f, func() bool { return len(f.owed) == 0 })
}

func (b *Backlog) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *Backlog) await(ctx context.Context, f *flush, condition func() bool) bool {
	for ctx.Err() == nil {
		var met bool
		b.locked(func() { met = condition() })
		if met {
			return true
		}
		select {
		case <-f.changed:
		case <-ctx.Done():
		}
	}
	return false
}

// hurry enqueues those of names that f is to wait for.
func (b *Backlog) hurry(f *flush, names iter.Seq[string]) {
	for name := range names {
		_, owed := f.owed[name]
		if key := shardcache.ParseKey(name); !owed && f.awaits(key) {
			f.owed[name] = false
			b.queue.AddFast(key)
		}
	}
}

func (b *Backlog) newSentinel(f *flush) types.NamespacedName {
	b.sentinels++
	key := types.NamespacedName{Namespace: sentinelNamespace, Name: strconv.Itoa(b.sentinels)}
	f.sentinels.Insert(nameOf(key))
	return key
}

// takeSentinel reports whether name is one, if only of a flush that has given up.
func (b *Backlog) takeSentinel(name string) bool {
	if !strings.HasPrefix(name, sentinelNamespace+"/") {
		return false
	}
	for _, f := range b.flushes {
		f.sentinels.Delete(name)
		f.changed.Raise()
	}
	return true
}

// claim reports whether a flush waits for a key that has come up.
func (b *Backlog) claim(name string) (awaited bool) {
	for _, f := range b.flushes {
		switch _, owed := f.owed[name]; {
		case !owed && !f.searching:
		case f.awaits(shardcache.ParseKey(name)):
			f.owed[name] = true
			awaited = true
		case owed:
			delete(f.owed, name)
			f.changed.Raise()
		}
	}
	return awaited
}

// Outcome is what has come of a key.
type Outcome int

// The outcomes.
const (
	// Reconciled is a key that no flush need wait for any longer.
	Reconciled Outcome = iota
	// Skipped is one that was not admitted.
	Skipped
	// Failed is the key of a deleted object, which the queue will bring up again.
	Failed
)

// Done must be told of the end of each reconcile.
func (b *Backlog) Done(name string, outcome Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running.Delete(name)
	if outcome == Failed {
		b.failed.Insert(name)
	}
	for _, f := range b.flushes {
		if outcome == Reconciled && f.owed[name] {
			delete(f.owed, name)
			f.changed.Raise()
		}
	}
}
