// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"math"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// trend is how fast the size of a replica's rows changes by itself. Reports differ in age by up
// to a period, so while objects come or go quickly, replicas that are level do not look it.
type trend struct {
	// ranges had this load at this time.
	ranges hashrange.Set
	load   table.Load
	at     time.Time
	// perPeriod is the last change that was measured, as a part of the size.
	perPeriod float64
}

// note takes in the load of a report. Across a move nothing can be measured, and the last rate stands.
func (t *trend) note(now time.Time, period time.Duration, ranges hashrange.Set, load table.Load) {
	if ranges.Equal(t.ranges) {
		elapsed := now.Sub(t.at)
		if elapsed < period/2 {
			return
		}
		t.perPeriod = t.changeTo(load) * period.Seconds() / elapsed.Seconds()
	}
	t.ranges = ranges
	t.load = load
	t.at = now
}

func (t *trend) changeTo(load table.Load) float64 {
	unit := balance.Size([]balance.Member{{Load: t.load}, {Load: load}})
	was, is := unit.Of(t.load), unit.Of(load)
	return math.Abs(is-was) / max(is, was, 1)
}

// mayBeAge reports whether the gap that a move is for may lie only in the ages of two reports. The
// heavier one is the later if objects are coming, and the earlier if they are going.
func (m *Machine) mayBeAge(move balance.Move) bool {
	if m.view.shares[move.To] == nil {
		return false
	}
	// Either of the two reports can be a period old.
	const reports = 2
	t := &m.leveller.trend
	points, _ := m.replica.Load(t.ranges)
	change := max(t.perPeriod, t.changeTo(balance.Measure("", t.ranges, points).Load))
	return move.Gap < reports*change
}
