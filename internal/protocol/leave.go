// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
)

// This file is about a leaver, and the time that it has. A pod's grace period allows for the drain limit, and a little more.

func (m *Machine) leave() {
	if !m.leaving() {
		m.cfg.Log.Info("Leaving; handing the rows over")
		m.left = m.now
		m.refresh(0)
	}
}

func (m *Machine) leaving() bool {
	return !m.left.IsZero()
}

// closesAt is when a leaver stops waiting for its takers, to leave time for the drain and for the write of the table.
func (m *Machine) closesAt() time.Time {
	limit := m.cfg.Timing.DrainLimit
	drain := max(limit/10, 2*m.replica.Activity(nil).Longest)
	write := max(m.server.writes*3/2-exitPatience, 0)
	return m.left.Add(max(limit-drain-write, limit/4))
}

// mustClose is also true of a leaver that has no way to hand rows over.
func (m *Machine) mustClose() bool {
	return m.leaving() && (m.reached(m.closesAt()) || m.identity.phase == unborn || m.identity.phase == releasing || !m.view.hasTable())
}

// heirs returns a leaver's takers. Rather than none, it waits for those that are only overdue, since its keys are at work meanwhile.
func (m *Machine) heirs() []balance.Member {
	other := func(b *bucket) bool { return b.UID != m.identity.uid() }
	if takers := m.takers(other); len(takers) > 0 || m.move.isClosed() || m.mustClose() {
		return takers
	}
	return m.members(func(b *bucket) bool { return other(b) && m.staying(b) && !b.report.Joining && !m.late(b) })
}

// awaitsRows reports whether a leaver has claimed rows that may be on their way. It alone has heard of their last deletions.
func (m *Machine) awaitsRows() bool {
	return m.leaving() && !m.taking.accepted.Empty()
}

// outOfTime reports whether a leaver that has drained is to give up. It tries
// for as long as the grace period allows, unless the server is out of reach.
func (m *Machine) outOfTime() bool {
	if !m.move.isDrained() || m.move.reason != leaving {
		return false
	}
	return m.reached(m.left.Add(m.cfg.Timing.exitLimit())) || !m.informed() && m.reached(m.phaseEnds())
}
