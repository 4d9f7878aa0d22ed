// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Load implements coordinator.Local.
func (e *Engine) Load(ranges hashrange.Set) (points balance.Points, largest string) {
	e.mu.Lock()
	all := e.caches
	points = e.work.rates(e.cfg.Clock.Now(), ranges)
	e.mu.Unlock()
	objects, most := map[uint64]int{}, 0
	for _, c := range all {
		for _, count := range c.Counts() {
			if !ranges.Has(count.Hash) {
				continue
			}
			points = append(points, balance.Point{Hash: count.Hash, Load: count.Load})
			if e.cfg.Key != hashrange.Namespace {
				continue
			}
			n := objects[count.Hash] + count.Objects
			objects[count.Hash] = n
			if n > most || n == most && count.Namespace < largest {
				largest = count.Namespace
				most = n
			}
		}
	}
	return balance.Merge(points), largest
}

// Bytes implements coordinator.Local.
func (e *Engine) Bytes() (share, borrowed int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.caches {
		s := c.Status()
		share += s.Bytes - s.Borrowed.Bytes
		borrowed += s.Borrowed.Bytes
	}
	return share, borrowed
}

// maxBorrowed bounds the resources that go into the bucket Lease.
const maxBorrowed = 16

// Borrowed implements coordinator.Local.
func (e *Engine) Borrowed() []table.Borrowed {
	e.mu.Lock()
	defer e.mu.Unlock()
	byResource := map[string]table.Borrowed{}
	for _, c := range e.caches {
		if b := c.Status().Borrowed; b.Whole || b.Objects > 0 {
			byResource[b.Resource] = b.Plus(byResource[b.Resource])
		}
	}
	all := slices.SortedFunc(maps.Values(byResource), func(a, b table.Borrowed) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Resource, b.Resource))
	})
	return all[:min(len(all), maxBorrowed)]
}

// Inherit implements coordinator.Local.
func (e *Engine) Inherit(ranges hashrange.Set, points balance.Points) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.work.inherit(e.cfg.Clock.Now(), ranges, points)
}

// Activity implements coordinator.Local.
func (e *Engine) Activity(ranges hashrange.Set) protocol.Activity {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.cfg.Clock.Now()
	a := protocol.Activity{Keys: e.recent.within(ranges)}
	a.Longest, a.Noise = e.work.spread(now)
	a.Strain = int64(table.Saturated * e.work.strain(now, e.assignment.Cache))
	for _, t := range e.running {
		a.Longest = max(a.Longest, now.Sub(t.began))
	}
	return a
}

// Occupy notes the use of something that limits the rate of reconciles, as the time that it takes from all others.
func (e *Engine) Occupy(bottleneck string, d time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.work.occupy(e.cfg.Clock.Now(), bottleneck, d)
}

// Urgent returns a test for the keys that were busy on the replica which last offered rows to this one.
func (e *Engine) Urgent() func(types.NamespacedName) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.assignment.Urgent.Matcher()
}
