// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"maps"
	"math"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// workMeter adds up the time spent in reconciles, over a window of a few slots.
// The Engine's lock guards it.
type workMeter struct {
	slotLength time.Duration
	// slots has the newest first. That one began at began.
	slots [4]slot
	began time.Time
}

type slot struct {
	// spent is by the shard key's bins.
	spent   map[uint64]time.Duration
	longest time.Duration
	// squares is the sum of the squares of the times that were spent, in seconds.
	squares float64
	// all is the time of every reconcile, also of those that only caught up.
	all time.Duration
	// occupied is how long each bottleneck was, if it served one at a time.
	occupied map[string]time.Duration
}

func (m *workMeter) advance(now time.Time) {
	for range m.slots {
		if m.slots[len(m.slots)-1].spent != nil && now.Sub(m.began) < m.slotLength {
			return
		}
		copy(m.slots[1:], m.slots[:])
		m.slots[0] = slot{spent: map[uint64]time.Duration{}, occupied: map[string]time.Duration{}}
		m.began = m.began.Add(m.slotLength)
	}
	m.began = now
}

func (m *workMeter) add(now time.Time, bin uint64, took time.Duration, catchingUp bool) {
	m.advance(now)
	m.slots[0].all += took
	if !catchingUp {
		m.slots[0].spent[bin] += took
		m.slots[0].squares += took.Seconds() * took.Seconds()
	}
	m.slots[0].longest = max(m.slots[0].longest, took)
}

func (m *workMeter) occupy(now time.Time, bottleneck string, d time.Duration) {
	m.advance(now)
	m.slots[0].occupied[bottleneck] += d
}

// strain returns the part of the time in which the worst bottleneck was occupied for the work in ranges.
// It leaves out catching up, or each replica that is added would call for the next.
func (m *workMeter) strain(now time.Time, ranges hashrange.Set) float64 {
	work := balance.Points(m.rates(now, ranges)).Total().Work
	var window, all, worst time.Duration
	occupied := map[string]time.Duration{}
	for i, s := range m.slots {
		window += m.length(now, i)
		all += s.all
		for bottleneck, d := range s.occupied {
			occupied[bottleneck] += d
			worst = max(worst, occupied[bottleneck])
		}
	}
	if all == 0 {
		return 0
	}
	// Work that was inherited was not done here.
	own := min(float64(work)/table.Worker*window.Seconds()/all.Seconds(), 1)
	return min(worst.Seconds()/window.Seconds(), 1) * own
}

// length returns how long slot i has run.
func (m *workMeter) length(now time.Time, i int) time.Duration {
	if i == 0 {
		return now.Sub(m.began)
	}
	return m.slotLength
}

// rates returns the work in ranges, unsorted.
func (m *workMeter) rates(now time.Time, ranges hashrange.Set) (points []balance.Point) {
	m.advance(now)
	var window time.Duration
	spent := map[uint64]time.Duration{}
	for i, s := range m.slots {
		window += m.length(now, i)
		for bin, d := range s.spent {
			if ranges.Has(bin) {
				spent[bin] += d
			}
		}
	}
	for bin, d := range spent {
		points = append(points, balance.Point{Hash: bin, Load: table.Load{Work: int64(math.Round(table.Worker * d.Seconds() / window.Seconds()))}})
	}
	return points
}

// inherit replaces the past of ranges with what their last owner measured.
func (m *workMeter) inherit(now time.Time, ranges hashrange.Set, points balance.Points) {
	m.advance(now)
	for i, s := range m.slots {
		maps.DeleteFunc(s.spent, func(bin uint64, _ time.Duration) bool { return ranges.Has(bin) })
		for _, p := range points {
			if p.Work > 0 {
				s.spent[p.Hash] = time.Duration(float64(m.length(now, i)) * float64(p.Work) / table.Worker)
			}
		}
	}
}

// spread returns the longest reconcile, and the standard error of the work if reconciles come at random.
func (m *workMeter) spread(now time.Time) (longest time.Duration, noise int64) {
	m.advance(now)
	var window time.Duration
	var squares float64
	for i, s := range m.slots {
		longest = max(longest, s.longest)
		window = window + m.length(now, i)
		squares = squares + s.squares
	}
	return longest, int64(table.Worker * math.Sqrt(squares) / window.Seconds())
}
