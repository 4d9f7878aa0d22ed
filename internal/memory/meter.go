// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"runtime"
	"runtime/metrics"
	"slices"
)

// samples is how many collections must show more memory in use elsewhere before
// that counts. Fewer could all have caught the pages of one read.
const samples = 8

// Meter follows how much of a Limit is left for the caches. It is for one goroutine at a time.
type Meter struct {
	limit Limit
	heap  func() (cycles, live int64)

	// least is the live heap before any row was cached.
	least int64
	// other has what recent collections found beside the caches.
	other []int64
	// cycles is the number of the last collection seen, and cached the caches' size at the last call.
	cycles, cached int64
}

// NewMeter collects garbage, to see what the process needs beside the cached bytes that it has borrowed so far.
func NewMeter(limit Limit, cached int64) *Meter {
	runtime.GC()
	return newMeter(limit, cached, readHeap)
}

func newMeter(limit Limit, cached int64, heap func() (cycles, live int64)) *Meter {
	cycles, live := heap()
	live -= cached
	return &Meter{limit: limit, heap: heap, least: live, other: []int64{live}, cycles: cycles}
}

func readHeap() (cycles, live int64) {
	s := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(s)
	return int64(s[0].Value.Uint64()), int64(s[1].Value.Uint64())
}

// Capacity returns the bytes that the caches may hold, which is at least 1, given
// what they hold now. If their estimates are too low, it shrinks to make up for that.
func (m *Meter) Capacity(cached int64) int64 {
	if cycles, live := m.heap(); cycles != m.cycles {
		// The collection may have been before an eviction.
		m.other = append(m.other[max(len(m.other)-samples+1, 0):], live-max(cached, m.cached))
		m.cycles = cycles
	}
	m.cached = cached
	return max(m.limit.live()-max(slices.Min(m.other), m.least), 1)
}
