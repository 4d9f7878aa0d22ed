// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"runtime"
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
	usage func() usage

	// other has what recent collections found beside the caches.
	other []int64
	// cycles is the number of the last collection seen, and cached the caches' size at the last call.
	cycles, cached int64
}

// NewMeter collects garbage, to see what the process needs beside the cached bytes that it has borrowed so far.
func NewMeter(limit *Limit, cached int64) *Meter {
	runtime.GC()
	return newMeter(limit, cached, readUsage)
}

func newMeter(limit *Limit, cached int64, read func() usage) *Meter {
	now := read()
	return &Meter{limit: limit, usage: read, other: []int64{now.needed - cached}, cycles: now.cycles}
}

// Capacity is given the estimate of what the caches hold now. It makes up for the error
// in that, so call it whenever they have grown. Under a limit, each figure is at least 1.
func (m *Meter) Capacity(cached int64) Capacity {
	if now := m.usage(); now.cycles != m.cycles {
		// The collection may have been before an eviction.
		m.other = append(m.other[max(len(m.other)-samples+1, 0):], now.needed-max(cached, m.cached))
		m.cycles = now.cycles
	}
	m.cached = cached
	limit, other := m.limit.Bytes(), slices.Min(m.other)
	if limit == 0 {
		return Capacity{}
	}
	return Capacity{ToRead: max(at(readMark, limit)-other, 1), ToKeep: max(at(keepMark, limit)-other, 1)}
}
