// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// report lacks the load, which is worked out only for one that is sent.
func (m *Machine) report() *table.Report {
	cfg, progress := &m.cfg, &m.holding.progress
	r := &table.Report{
		PodUID:      cfg.PodUID,
		Restarted:   len(m.restart.earlier) > 0,
		FirstTable:  m.firstTable,
		Epoch:       m.holding.syncedEpoch,
		Synced:      table.Spans(m.readRows()),
		Stuck:       !m.reached(m.leveller.stuckUntil) || !m.reached(m.leveller.refusedUntil),
		Offers:      m.orphans.proposal.offers(),
		Claims:      table.Spans(m.claims()),
		Warm:        table.Spans(progress.Warm.Minus(m.rows())),
		Memory:      m.room.state,
		Controllers: m.program.controllers,
		Undivided:   m.program.undivided,
		Kinds:       cfg.Kinds,
		Whole:       cfg.Whole,
		Period:      table.MillisOf(cfg.Timing.period()),
		Latency:     table.MillisOf(m.server.latency()),
		Paused:      m.paused(),
		Stale:       progress.Stale,
		Undecodable: progress.Undecodable,
		Joining:     m.identity.phase < member,
		// One renewal carries both the news and the offers.
		Leaving:    m.leaving() && (m.mayPropose() || m.move.isClosed()),
		BackingOff: !m.reached(m.taking.backOffUntil),
		Waiting:    m.waitingForStock(),
		Ordinal:    cfg.Ordinals.Pod,
		WaitingFor: m.guards.awaited,
		Filtering:  progress.Filtering,

		NamespaceKeys: cfg.NamespaceKeys,
	}
	if m.move != nil {
		r.Offers = append(r.Offers, m.move.proposal.offers()...)
	}
	if cfg.Timing.RetryPeriod != cfg.Timing.period() {
		r.StockPeriod = table.MillisOf(cfg.Timing.RetryPeriod)
	}
	return r
}

func (m *Machine) addLoad(r *table.Report) {
	ranges := r.SyncedRanges()
	points, largest := m.replica.Load(ranges)
	measured := balance.Measure("", ranges, points)
	m.leveller.trend.note(m.now, m.cfg.Timing.period(), ranges, measured.Load)
	r.Load = balance.Summarise(ranges, points)
	r.Largest = measured.Largest.Objects
	r.LargestNamespace = largest
	r.Smallest = measured.Smallest.Objects
	r.Heaviest = measured.Largest
	r.Lightest = measured.Smallest
	r.Borrowed = m.replica.Borrowed()
	activity := m.replica.Activity(nil)
	r.WorkNoise = activity.Noise
	r.Strain = activity.Strain
}

// sameNews compares what peers must hear of at once. Load can wait for a renewal.
func sameNews(a, b *table.Report) bool {
	if a == nil || b == nil {
		return a == b
	}
	return sameStanding(a, b) && a.Leaving == b.Leaving &&
		slices.Equal(a.Synced, b.Synced) && slices.Equal(a.Claims, b.Claims) && slices.Equal(a.Warm, b.Warm) &&
		slices.EqualFunc(a.Offers, b.Offers, func(a, b table.Offer) bool { return a.To == b.To && slices.Equal(a.Ranges, b.Ranges) })
}

// sameStanding compares the news that a planned move which goes well does not bring.
func sameStanding(a, b *table.Report) bool {
	return a.FirstTable == b.FirstTable && a.Joining == b.Joining && a.BackingOff == b.BackingOff &&
		a.Waiting == b.Waiting && a.Stuck == b.Stuck && (a.Memory.Waiting == 0) == (b.Memory.Waiting == 0) &&
		slices.Equal(a.Memory.Parked, b.Memory.Parked) && slices.Equal(a.Stale, b.Stale) && slices.Equal(a.WaitingFor, b.WaitingFor) &&
		slices.EqualFunc(a.Paused, b.Paused, func(a, b table.Pause) bool { return a.Cause == b.Cause && slices.Equal(a.Ranges, b.Ranges) })
}

// slowDrain is how long rows may be on their way out before that is worth a renewal.
const slowDrain = time.Second

// maxHeldBack bounds the hashes that a report says are held back by an object.
const maxHeldBack = 16

// paused returns the rows that are not admitted, where the rest of a report does not say why. It is only for people.
func (m *Machine) paused() (all []table.Pause) {
	h, rows := &m.holding, m.rows()
	if rows.Empty() || m.waitingForStock() {
		return nil
	}
	add := func(cause gaps.Cause, ranges hashrange.Set, detail string) {
		if own := ranges.Intersect(rows); !own.Empty() {
			all = append(all, table.Pause{Cause: string(cause), Ranges: table.Spans(own), Detail: detail})
		}
	}
	if m.identity.phase == member && m.guardsLapsed() {
		add(gaps.Guards, rows, "")
	}
	if mv := m.move; mv.isClosed() && m.reached(mv.closed.Add(slowDrain)) {
		add(gaps.Draining, mv.ranges, "")
	}
	add(gaps.Withheld, h.withheld, "")
	if !h.pendingSince.IsZero() && m.reached(m.unreadShows()) {
		add(gaps.CannotRead, h.assignment.Cache.Minus(h.progress.Synced), h.progress.Obstacle)
	}
	held := h.progress.HeldBack
	add(gaps.Undecodable, held[:min(len(held), maxHeldBack)], "")
	return all
}

// unreadShows is when to say that pending rows cannot be read. An error is told sooner than a read that is only slow.
func (m *Machine) unreadShows() time.Time {
	patience := m.cfg.Timing.LeaseDuration
	if m.holding.progress.Err != nil {
		patience = gaps.LateAfter(m.cfg.Timing.period(), patience)
	}
	return m.holding.pendingSince.Add(patience)
}
