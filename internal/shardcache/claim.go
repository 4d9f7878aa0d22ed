// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"sync/atomic"

	"github.com/knshard/knshard/internal/hashrange"
)

// claim is what passes between the feed and whoever sets its ranges.
type claim struct {
	always hashrange.Set
	// moved tells the feed that held has changed.
	moved chan struct{}
	// complete are the ranges in which a missing object is really absent.
	complete atomic.Pointer[hashrange.Set]

	mu     sync.Mutex
	held   hashrange.Set
	unread hashrange.Set // held, and no read has begun since
	fresh  hashrange.Set // held, and read since
	err    error
}

func newClaim(always hashrange.Set) *claim {
	c := &claim{always: always, moved: make(chan struct{}, 1)}
	c.complete.Store(&always)
	return c
}

func (c *claim) hold(ranges hashrange.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ranges.Equal(c.held) {
		return
	}
	c.unread = c.unread.Intersect(ranges).Union(ranges.Minus(c.held))
	c.fresh = c.fresh.Intersect(ranges)
	c.held, c.err = ranges, nil
	select {
	case c.moved <- struct{}{}:
	default:
	}
}

func (c *claim) synced() (hashrange.Set, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh.Equal(c.held) {
		return c.fresh, nil
	}
	return c.fresh, c.err
}

// wanted returns the ranges to cache. If a read is about to begin it also
// hands over the ranges that are waiting for one.
func (c *claim) wanted(beginRead bool) (wanted, unread hashrange.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if beginRead {
		unread, c.unread = c.unread, nil
	}
	return c.held.Union(c.always), unread
}

// filled records that ranges are in the cache and watched.
func (c *claim) filled(ranges hashrange.Set) {
	complete := c.complete.Load().Union(ranges)
	c.complete.Store(&complete)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = c.fresh.Union(ranges.Intersect(c.held).Minus(c.unread))
	c.err = nil
}

// narrow must precede an eviction.
func (c *claim) narrow(wanted hashrange.Set) {
	complete := c.complete.Load().Intersect(wanted)
	c.complete.Store(&complete)
}

// failed records err, and reports whether it is the first since the last success.
func (c *claim) failed(err error) (first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first, c.err = c.err == nil, err
	return first
}
