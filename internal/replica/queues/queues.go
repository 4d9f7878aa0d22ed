// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package queues measures how many keys wait in work queues, and for how long.
//
// A work queue does not say when a key came. But those that have been taken and
// those that are left add up to all that have come, so samples of that sum date
// the key which is next, if they are taken in order.
package queues

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/pure/table"
)

// resolution is the least time between two samples that workers take.
const resolution = 250 * time.Millisecond

// Set has a replica's queues. The zero value is empty.
type Set struct {
	mu     sync.Mutex
	meters []*Meter
}

// Add returns a Meter for the queue with that length.
func (s *Set) Add(c clock.PassiveClock, length func() int) *Meter {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &Meter{clock: c, length: length}
	s.meters = append(s.meters, m)
	return m
}

// Backlog returns the keys of all queues, and the longest wait.
func (s *Set) Backlog() (all table.Backlog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.meters {
		keys, wait := m.read()
		all.Keys += keys
		all.Wait = max(all.Wait, table.MillisOf(wait))
	}
	return all
}

// Meter follows one queue.
type Meter struct {
	clock  clock.PassiveClock
	length func() int

	mu      sync.Mutex
	taken   int
	sampled time.Time
	// marks ascend in both fields. None is only of keys that have been taken.
	marks []mark
}

// mark says that so many keys had come by a time.
type mark struct {
	keys int
	at   time.Time
}

// Taken must be told of each key that a worker takes.
func (m *Meter) Taken() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken++
	if m.clock.Since(m.sampled) >= resolution {
		m.sample()
	}
}

func (m *Meter) read() (keys int, wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	keys = m.sample()
	if keys == 0 {
		return 0, 0
	}
	return keys, m.sampled.Sub(m.marks[0].at)
}

func (m *Meter) sample() (length int) {
	m.sampled = m.clock.Now()
	length = m.length()
	latest := mark{m.taken + length, m.sampled}
	// The sum falls if keys have gone in another way, or were counted twice.
	if i := slices.IndexFunc(m.marks, func(old mark) bool { return old.keys >= latest.keys }); i >= 0 {
		latest.at = m.marks[i].at
		m.marks = m.marks[:i]
	}
	m.marks = slices.DeleteFunc(append(m.marks, latest), func(old mark) bool { return old.keys <= m.taken })
	return length
}
