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

// Capacity returns how far a read may fill the caches, and how much they may keep. That is more, so that
// what was read is not dropped for a small change. Both are zero with no limit, and otherwise at least 1.
//
// It is given the estimate of what they hold now. It makes up for the error in that, so call it whenever they have grown.
func (m *Meter) Capacity(cached int64) (toRead, toKeep int64) {
	if now := m.usage(); now.cycles != m.cycles {
		// The collection may have been before an eviction.
		m.other = append(m.other[max(len(m.other)-samples+1, 0):], now.needed-max(cached, m.cached))
		m.cycles = now.cycles
	}
	m.cached = cached
	limit, other := m.limit.Bytes(), slices.Min(m.other)
	if limit == 0 {
		return 0, 0
	}
	return max(at(readMark, limit)-other, 1), max(at(keepMark, limit)-other, 1)
}
