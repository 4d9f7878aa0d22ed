// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file decides what is parked.

// makeRoom keeps the caches within the memory limit. Rows that are at work need a drain first.
func (m *Machine) makeRoom() {
	if m.leaving() {
		return
	}
	// Parking the leader's hash would free nothing, and move the cluster-scoped keys.
	leader := m.cfg.Key.Leader()
	excess := m.reviewRoom().Minus(m.replica.Pinned().Intersect(hashrange.Set{{First: leader, Last: leader}}))
	if !excess.Empty() && !m.move.isClosed() {
		m.cfg.Log.Warn("The rows have outgrown the memory limit; parking some", "ranges", excess.String(), "capacity", m.room.state.Capacity)
		m.begin(outgrown, excess, "")
		m.enter(draining)
	}
}

// park stops caching ranges, which must not be admitted.
func (m *Machine) park(ranges hashrange.Set) {
	points, _ := m.replica.Load(ranges)
	m.room.expect(ranges, points)
	m.room.parked = m.room.parked.Union(ranges)
	m.room.forgetAt = m.now.Add(forgetAfter * m.cfg.Timing.LeaseDuration)
}

// reviewRoom parks what is being read and will not fit, and takes up again what will. It returns the synced rows that do not fit.
func (m *Machine) reviewRoom() (excess hashrange.Set) {
	r, rows, offered := &m.room, m.rows(), m.taking.accepted
	share, borrowed := m.replica.Bytes()
	var toRead, toKeep int64
	if m.cfg.Capacity != nil {
		toRead, toKeep = m.cfg.Capacity(share + borrowed)
	}
	if toRead == 0 {
		*r = room{}
		return nil
	}
	capacity, most := max(toRead-borrowed, 1), max(toKeep-borrowed, 1)
	fill := int64(table.Fill * float64(capacity))
	all := rows.Union(offered)
	parked := r.parked.Intersect(all)
	synced := m.readRows().Minus(parked)
	// Near its capacity a replica spends much time collecting garbage, which is worth it only to park nothing.
	readable := capacity
	if parked.Overlaps(rows) {
		readable = (capacity + fill) / 2
	}
	fits := share <= readable || share <= most && synced.Covers(all.Minus(parked))
	if fits && parked.Equal(r.parked) && !m.reached(r.reviewAt) {
		return nil
	}
	cached, _ := m.replica.Load(all.Minus(parked))
	r.state.Capacity = capacity
	r.parked = parked
	r.seen = r.seen.Within(all.Minus(synced))
	if known := cached.Total().Plus(r.seen.Total()); known.Objects > 0 {
		r.objectSize = known.Bytes / int64(known.Objects)
	}

	used := cached.Within(synced).Total().Bytes
	if used > most {
		excess = synced.Minus(balance.Fit(synced, cached, capacity))
	}
	reading := rows.Minus(synced).Minus(parked)
	used += m.narrow(reading, cached, readable-used, fill-used)
	used += m.narrow(offered.Minus(parked), cached, readable-used, fill-used)
	r.state.Room = max(fill-used, 0)

	m.survey()
	if reading.Empty() {
		m.unpark(capacity - used)
	}
	r.describe(rows)
	r.reviewAt = m.now.Add(m.cfg.Timing.period())
	return excess
}

// narrow lets a read go on if it needs no more than most, and otherwise parks all that does not fit in room. It returns the bytes that are left.
func (m *Machine) narrow(ranges hashrange.Set, cached balance.Points, most, room int64) int64 {
	points := larger(cached.Within(ranges), m.room.seen.Within(ranges))
	if size := points.Total().Bytes; size == 0 || size <= most {
		return size
	}
	kept := balance.Fit(ranges, points, max(room, 0))
	points = points.Within(kept)
	if len(points) == 0 {
		kept = nil
	}
	m.cfg.Log.Warn("Not reading rows that do not fit in memory", "ranges", ranges.Minus(kept).String(), "capacity", m.room.state.Capacity)
	m.park(ranges.Minus(kept))
	return points.Total().Bytes
}

// survey has the objects of the parked rows counted, unless that was done lately.
func (m *Machine) survey() {
	r := &m.room
	switch waiting := r.parked.Intersect(m.rows()); {
	case waiting.Empty():
		r.counted = nil
		r.surveyed = nil
		return
	case r.surveying:
		return
	case m.reached(r.forgetAt):
		r.seen = nil
		r.forgetAt = m.now.Add(forgetAfter * m.cfg.Timing.LeaseDuration)
	case r.surveyed.Covers(waiting):
		return
	}
	r.surveying = true
	m.count()
}

func (r *room) noteCensus(points balance.Points, rows hashrange.Set) {
	if r.surveying {
		r.surveying = false
		r.counted = points.Within(rows)
		r.surveyed = rows
		r.reviewAt = time.Time{}
	}
}

// unpark tries parked rows again. The room to grow is not worth a key's wait, so all are tried if they fit in spare.
func (m *Machine) unpark(spare int64) {
	r := &m.room
	if piece := r.piece(m.rows(), r.state, spare); !piece.Empty() {
		m.cfg.Log.Info("There may be room for parked rows; reading them", "ranges", piece.String())
		r.parked = r.parked.Minus(piece)
		r.state.Room = 0
	}
}

// pointsOf returns the load of this replica's ranges, be they cached or parked.
func (m *Machine) pointsOf(ranges hashrange.Set) balance.Points {
	cached, _ := m.replica.Load(ranges.Minus(m.room.parked))
	return balance.Merge(append(cached, m.room.estimate(ranges.Intersect(m.room.parked))...))
}
