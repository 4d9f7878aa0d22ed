// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file has what a replica tells people. The protocol goes by none of it.

// Ready is true from when others can first give the replica rows until it starts to leave.
func (c *Coordinator) Ready() bool {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	return c.loop.ready && !c.handover.leaving()
}

// Status is a replica's state by its latest view.
type Status struct {
	// CutOff is set while it has no renewal within the renew deadline. It then
	// admits nothing, and what it says of the others may be out of date.
	CutOff bool
	// Rows counts those that the table gives to it.
	Rows int
	// Waiting counts the rows, and parts of rows, whose keys are not being reconciled.
	Waiting map[Wait]int
	// Unowned counts those of them that no live replica can admit.
	Unowned int
	// Load is that of its synced rows, and Capacity what they may take, or 0 with no limit.
	Load     table.Load
	Capacity int64
	// Shortage is what no replica has room for.
	Shortage table.Shortage
}

// Wait says whose keys wait, and why. Pod is empty if the rows have no owner.
type Wait struct {
	Pod   string
	Cause gaps.Cause
}

// Status returns the replica's state.
func (c *Coordinator) Status() Status {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	s := Status{CutOff: c.cutOff(), Rows: len(c.handover.rows()), Waiting: map[Wait]int{}}
	s.Capacity, s.Shortage = c.handover.room.state.Capacity, c.shortage
	if report := c.membership.identity.published; report != nil {
		s.Load = balance.Reported(report, c.handover.rows())
	}
	if c.view == nil {
		return s
	}
	for _, g := range c.state(s.CutOff).Gaps() {
		w := Wait{Cause: g.Cause}
		if g.Owner != nil {
			w.Pod = table.Holder(g.Owner.Lease)
		}
		if s.Waiting[w]++; g.Cause.Unowned() {
			s.Unowned++
		}
	}
	return s
}

func (c *Coordinator) cutOff() bool {
	m, until := c.membership, c.membership.identity.until
	// A new identity has yet to be given a time.
	if until.IsZero() {
		until = m.contact.renewed.Add(c.loop.Timing.validity())
	}
	return !c.loop.Clock.Now().Before(until)
}

// state returns the latest view, with the age of each Lease.
func (c *Coordinator) state(cutOff bool) gaps.State {
	m, v := c.membership, c.view
	s := gaps.State{Component: c.loop.Component, Table: v.table}
	if !v.hasTable() {
		s.Table = table.New(c.loop.Key, table.Unknown)
	}
	for _, b := range v.buckets {
		l := gaps.Lease{Lease: b.Lease, Report: b.report}
		switch seen := m.peers.of(b); {
		case b == m.own(v) && cutOff:
			l.Silence = m.peers.expiry(b)
		case b == m.own(v):
		case !seen.advanced && seen.lease.Spec.RenewTime != nil:
			// It may have been dead for long. If its clock is merely behind, its next renewal shows that.
			l.Silence = max(m.peers.silence(b), c.loop.Clock.Now().Sub(seen.lease.Spec.RenewTime.Time))
		default:
			l.Silence = m.peers.silence(b)
		}
		s.Buckets = append(s.Buckets, l)
	}
	for _, g := range c.guards.all {
		// Stock's Leases are not watched. Nothing is known of the time since the last
		// list, and on average the list before had missed the change by half a period.
		if g.lease != nil {
			s.Guards = append(s.Guards, gaps.Lease{Lease: g.lease, Silence: g.read.Sub(g.changed) + c.loop.Timing.period()/2})
		}
	}
	return s
}

// slowDrain is how long rows may be on their way out before that is worth a renewal.
const slowDrain = time.Second

// maxHeldBack bounds the hashes that a report says are held back by an object.
const maxHeldBack = 16

// paused returns the rows that are not admitted, where the rest of a report does not say why.
func (c *Coordinator) paused() (all []table.Pause) {
	l, h := c.loop, c.handover
	rows := h.rows()
	if rows.Empty() || c.guards.waiting() {
		return nil
	}
	add := func(cause gaps.Cause, ranges hashrange.Set) {
		ranges = ranges.Intersect(rows)
		if ranges.Empty() {
			return
		}
		pause := table.Pause{Cause: string(cause), Ranges: table.Spans(ranges)}
		if cause == gaps.CannotRead {
			pause.Detail = h.progress.Obstacle
		}
		all = append(all, pause)
	}
	if c.proven && l.reached(c.guards.limit(l.Clock.Now().Add(l.Timing.LeaseDuration))) {
		add(gaps.Guards, rows)
	}
	if o := h.offer; o != nil && !o.warming && (!o.final || len(o.parts) > 0) && l.reached(o.closed.Add(slowDrain)) {
		add(gaps.Draining, o.ranges)
	}
	add(gaps.Withheld, h.withheld)
	// An error is told sooner than a read that is only slow.
	patience := l.Timing.LeaseDuration
	if h.progress.Err != nil {
		patience = gaps.LateAfter(l.Timing.period(), patience)
	}
	if h.pending && l.reached(h.pendingSince.Add(patience)) {
		add(gaps.CannotRead, rows.Minus(h.progress.Synced).Minus(h.room.parked))
	}
	held := h.progress.HeldBack
	add(gaps.Undecodable, held[:min(len(held), maxHeldBack)])
	return all
}
