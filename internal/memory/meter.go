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

// Capacity is how many bytes the caches may hold. With no limit it is zero.
type Capacity struct {
	// ToRead is how far a read may fill them. ToKeep is higher, so that what was read is not dropped for a small change.
	ToRead, ToKeep int64
}

// Unlimited reports whether there is no limit.
func (c Capacity) Unlimited() bool {
	return c == Capacity{}
}

// Meter follows how much of a Limit is left for the caches. It is for one goroutine at a time.
type Meter struct {
	limit *Limit
	heap  func() (cycles, live int64)

	// other has what recent collections found beside the caches.
	other []int64
	// cycles is the number of the last collection seen, and cached the caches' size at the last call.
	cycles, cached int64
}

// NewMeter collects garbage, to see what the process needs beside the cached bytes that it has borrowed so far.
func NewMeter(limit *Limit, cached int64) *Meter {
	runtime.GC()
	return newMeter(limit, cached, readHeap)
}

func newMeter(limit *Limit, cached int64, heap func() (cycles, live int64)) *Meter {
	cycles, live := heap()
	return &Meter{limit: limit, heap: heap, other: []int64{live - cached}, cycles: cycles}
}

func readHeap() (cycles, live int64) {
	s := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(s)
	return int64(s[0].Value.Uint64()), int64(s[1].Value.Uint64())
}

// Capacity is given the estimate of what the caches hold now. It makes up for the error
// in that, so call it whenever they have grown. Under a limit, each figure is at least 1.
func (m *Meter) Capacity(cached int64) Capacity {
	if cycles, live := m.heap(); cycles != m.cycles {
		// The collection may have been before an eviction.
		m.other = append(m.other[max(len(m.other)-samples+1, 0):], live-max(cached, m.cached))
		m.cycles = cycles
	}
	m.cached = cached
	limit, other := m.limit.Bytes(), slices.Min(m.other)
	if limit == 0 {
		return Capacity{}
	}
	return Capacity{ToRead: max(heapAt(readMark, limit)-other, 1), ToKeep: max(heapAt(keepMark, limit)-other, 1)}
}
