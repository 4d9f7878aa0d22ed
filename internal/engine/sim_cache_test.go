// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"errors"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/shardcache"
)

// cache stands in for a process's informers.
type cache struct {
	p            *process
	held, filled hashrange.Set
	reads        []*hashrange.Set
	// readAt is when each point's latest read began.
	readAt   []time.Duration
	mostHeld int

	// broken fails reads. failingSince, on the process's clock, is set while the watch fails.
	slowSync, broken, watchFails bool
	failingSince                 time.Time
}

func (c *cache) Hold(ranges hashrange.Set) {
	w := c.p.w
	gained, began := ranges.Minus(c.held), w.now
	c.held, c.filled = ranges, c.filled.Intersect(ranges)
	c.mostHeld = max(c.mostHeld, balance.Measure("", ranges, w.points).Load)
	c.p.forgive(ranges)
	for _, read := range c.reads {
		*read = read.Intersect(ranges)
	}
	if gained.Empty() {
		return
	}
	c.reads = append(c.reads, &gained)

	var finish func()
	finish = func() {
		defer c.p.engine.Refresh()
		if !gained.Empty() && (c.broken || w.isDown()) {
			c.p.after(time.Second, finish)
			return
		}
		c.reads = slices.DeleteFunc(c.reads, func(read *hashrange.Set) bool { return read == &gained })
		c.filled = c.filled.Union(gained)
		for i, point := range w.points {
			if gained.Has(point.Hash) {
				c.readAt[i] = began
			}
		}
	}
	longest := 200 * time.Millisecond
	if c.slowSync {
		longest = 2 * L
	}
	c.p.after(w.between(0, longest), finish)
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

func (*cache) Retry() {}

var errForbidden = errors.New("forbidden")

func (c *cache) Status() shardcache.Status {
	s := shardcache.Status{Name: "widgets", Started: true, Synced: c.filled, FailingSince: c.failingSince}
	if c.broken && !c.filled.Equal(c.held) || !c.failingSince.IsZero() {
		s.Err = errForbidden
	}
	return s
}

func (c *cache) Counts() (counts []shardcache.Count) {
	for _, r := range c.filled {
		for _, point := range c.p.w.points.In(r) {
			counts = append(counts, shardcache.Count{Hash: point.Hash, Objects: point.Weight, Namespace: "largest"})
		}
	}
	return counts
}
