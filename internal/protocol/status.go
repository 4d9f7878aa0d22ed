// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"cmp"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/demand"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file has what a replica tells people. The protocol goes by none of it.

// Ready is true from when others can first give the replica rows until it starts to leave.
func (m *Machine) Ready() bool {
	return m.ready && !m.leaving()
}

// Status is a replica's state by its latest view.
type Status struct {
	// Joined is set from when others can first give it rows.
	Joined bool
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
	// Strain is that of its last report.
	Strain int64
	// Demand is how many replicas are wanted.
	Demand demand.Demand
}

// Wait says whose keys wait, and why. Pod is empty if the rows have no owner.
type Wait struct {
	Pod   string
	Cause gaps.Cause
}

// Status returns the replica's state.
func (m *Machine) Status(now time.Time) Status {
	m.now = now
	s := Status{Joined: m.ready, CutOff: m.cutOff(), Rows: len(m.rows()), Waiting: map[Wait]int{}, Capacity: m.room.state.Capacity, Shortage: m.shortage.Shortage}
	if report := m.identity.published; report != nil {
		s.Load = balance.Reported(report, m.rows())
		s.Strain = report.Strain
	}
	if m.view == nil {
		return s
	}
	state := m.gapsState(s.CutOff)
	if !s.CutOff {
		s.Demand = demand.Of(state)
	}
	for _, g := range state.Gaps() {
		w := Wait{Cause: g.Cause}
		if g.Owner != nil {
			w.Pod = table.Holder(g.Owner.Lease)
		}
		s.Waiting[w]++
		if g.Cause.Unowned() {
			s.Unowned++
		}
	}
	return s
}

func (m *Machine) cutOff() bool {
	// A new identity has yet to be given a time.
	until := cmp.Or(m.identity.until, m.contact.renewed.Add(m.cfg.Timing.validity()))
	// In an outage the guards can run out first.
	return m.reached(until) || !m.contact.running(m.now) && m.identity.phase == member && !m.waitingForStock() && m.guardsLapsed()
}

// gapsState returns the latest view, with the age of each Lease.
func (m *Machine) gapsState(cutOff bool) gaps.State {
	v := m.view
	s := gaps.State{Component: m.cfg.Component, Table: v.table}
	if !v.hasTable() {
		s.Table = table.New(m.cfg.Key, table.Unknown)
	}
	// Once its own renewal is overdue, the silence of others may be its own trouble.
	now := min(m.contact.at(m.now), m.contact.elapsed+m.cfg.Timing.period())
	for _, b := range v.buckets {
		seen := m.peers.seen[b.UID]
		l := gaps.Lease{Lease: b.Lease, Report: b.report, Silence: now - seen.changed}
		switch {
		case b.UID == m.identity.uid() && cutOff:
			l.Silence = m.leaseOf(b)
		case b.UID == m.identity.uid():
			l.Silence = 0
		case !seen.advanced && seen.lease.Spec.RenewTime != nil:
			// It may have been dead for long.
			l.Silence = max(l.Silence, m.now.Sub(seen.lease.Spec.RenewTime.Time)-m.identity.published.Ahead()+b.report.Ahead())
		}
		s.Buckets = append(s.Buckets, l)
	}
	for _, g := range m.guards.all {
		// Only lists date stock's renewals. Nothing is known of the time since the last,
		// and on average the one before had missed the change by half a period.
		if g.lease != nil {
			s.Guards = append(s.Guards, gaps.Lease{Lease: g.lease, Silence: g.read.Sub(g.changed) + m.cfg.Timing.period()/2})
		}
	}
	return s
}
