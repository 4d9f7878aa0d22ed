// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// cache stands in for a process's informers.
type cache struct {
	p *process
	// complete is the part of held and warm that is read. filled is the part of held that is synced, and warmed the part of warm that is read.
	held, warm, complete, filled, warmed hashrange.Set
	// reads and proofs are in progress. Their ranges shrink as they are lost.
	reads, proofs []*hashrange.Set
	// doubted are held ranges that were warm, and wait for a proof.
	doubted hashrange.Set
	// loaded has the points that are in memory, and readAt the time as of which each is known to be current.
	loaded   []bool
	readAt   []time.Duration
	mostHeld int
	// countedUntil is when each point that is no longer held leaves the counts.
	countedUntil []time.Duration
	// capacity is 0 for none. mostBytes is the most that was ever loaded, and bytesRead all that was.
	capacity, mostBytes, bytesRead int64
	// borrowed are bytes that it holds beyond its share.
	borrowed int64

	// broken fails reads, and hung holds them up with no error. failingSince, on the process's clock, is set while the watch fails.
	slowSync, broken, hung, watchFails bool
	failingSince                       time.Time
}

// evictionTime is how long the counts lag, since Hold does not wait for an informer to evict.
const evictionTime = 10 * time.Millisecond

func (c *cache) Hold(held, warm hashrange.Set) {
	w, all := c.p.w, held.Union(warm)
	gained, won := all.Minus(c.held).Minus(c.warm), held.Intersect(c.warm)
	c.complete = c.complete.Intersect(all)
	c.held, c.warm, c.doubted = held, warm, c.doubted.Intersect(held).Union(won)
	c.filled, c.warmed = c.filled.Intersect(held), c.complete.Intersect(warm)
	c.mostHeld = max(c.mostHeld, balance.Measure("", all, w.points).Load.Objects)
	c.p.forgive(all)
	c.p.notices = slices.DeleteFunc(c.p.notices, func(n *notice) bool { return !all.Has(w.points[n.point].Hash) })
	for i, point := range w.points {
		if c.loaded[i] && !all.Has(point.Hash) {
			c.loaded[i], c.countedUntil[i] = false, w.now+evictionTime
		}
	}
	for _, ranges := range c.reads {
		*ranges = ranges.Intersect(all)
	}
	for _, ranges := range c.proofs {
		*ranges = ranges.Intersect(held)
	}
	c.prove(won.Intersect(c.complete))
	c.read(gained)
}

// pages is how many steps a read takes if there is a limit. Each brings points from all over its ranges.
const pages = 40

func (c *cache) read(ranges hashrange.Set) {
	w, steps := c.p.w, 1
	if c.capacity > 0 {
		steps = pages
	}
	took := cmp.Or(w.readTime, w.between(0, 200*time.Millisecond))
	if c.slowSync {
		took = w.between(0, 2*L)
	}
	c.request(&c.reads, ranges, took, steps, func(ranges hashrange.Set, step int) {
		for i, point := range w.points {
			if i%steps == step && ranges.Has(point.Hash) {
				c.loaded[i], c.bytesRead = true, c.bytesRead+point.Bytes
			}
		}
		if c.mostBytes = max(c.mostBytes, c.bytes()); step == steps-1 {
			c.complete = c.complete.Union(ranges)
			c.filled, c.warmed = c.filled.Union(ranges.Intersect(c.held).Minus(c.doubted)), c.warmed.Union(ranges.Intersect(c.warm))
			c.prove(ranges.Intersect(c.doubted))
		}
	})
}

// proofTime is the longest that a proof takes.
const proofTime = L / 10

func (c *cache) prove(ranges hashrange.Set) {
	c.request(&c.proofs, ranges, c.p.w.between(0, proofTime), 1, func(ranges hashrange.Set, _ int) {
		c.filled, c.doubted = c.filled.Union(ranges), c.doubted.Minus(ranges)
	})
}

// request is a read or a proof. Either shows the server as it was when that began.
func (c *cache) request(open *[]*hashrange.Set, ranges hashrange.Set, took time.Duration, steps int, apply func(hashrange.Set, int)) {
	if ranges.Empty() {
		return
	}
	w, began, step := c.p.w, c.p.w.now, 0
	*open = append(*open, &ranges)
	took += w.slow.reads
	var next func()
	next = func() {
		defer c.p.engine.Refresh()
		if !ranges.Empty() && (c.broken || c.hung || w.isDown()) {
			c.p.after(time.Second, next)
			return
		}
		apply(ranges, step)
		if step++; step < steps {
			c.p.after(took/time.Duration(steps), next)
			return
		}
		*open = slices.DeleteFunc(*open, func(other *hashrange.Set) bool { return other == &ranges })
		for i, point := range w.points {
			if ranges.Has(point.Hash) {
				c.readAt[i] = began
			}
		}
	}
	c.p.after(took/time.Duration(steps), next)
}

func (c *cache) bytes() (bytes int64) {
	for i, loaded := range c.loaded {
		if loaded {
			bytes += c.p.w.points[i].Bytes
		}
	}
	return bytes
}

// failWatch makes the cache stop following the server, or catch up.
func (c *cache) failWatch(failing bool) {
	c.watchFails = failing
	c.p.after(0, func() {
		if c.failingSince = (time.Time{}); c.watchFails {
			c.failingSince = c.p.Now()
		}
		c.p.engine.Refresh()
	})
}

func (*cache) Expect(hashrange.Set) {}
func (*cache) Retry()               {}

var errForbidden = errors.New("forbidden")

func (c *cache) Status() shardcache.Status {
	s := shardcache.Status{Name: "widgets", Active: true, Synced: c.filled, Warm: c.warmed, FailingSince: c.failingSince}
	if c.p.w.capacity > 0 {
		s.Bytes = c.bytes() + c.borrowed
		s.Borrowed.Bytes = c.borrowed
	}
	if c.broken && (!c.filled.Equal(c.held) || !c.warmed.Equal(c.warm)) || !c.failingSince.IsZero() {
		s.Err = errForbidden
	}
	return s
}

func (c *cache) Counts() (counts []shardcache.Count) {
	for i, point := range c.p.w.points {
		if c.loaded[i] || c.p.w.now < c.countedUntil[i] {
			counts = append(counts, shardcache.Count{Hash: point.Hash, Load: point.Load, Namespace: "largest"})
		}
	}
	return counts
}
