// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import "time"

// alarm finds the earliest of some times that is still to come.
type alarm struct {
	now, next time.Time
}

func (a *alarm) set(times ...time.Time) {
	for _, t := range times {
		if t.After(a.now) && (a.next.IsZero() || t.Before(a.next)) {
			a.next = t
		}
	}
}

// wake returns when the next step is due. Each renewal brings steps too, so this leaves out what can be a period late.
func (m *Machine) wake() time.Time {
	if m.again {
		return m.now
	}
	t, a := m.cfg.Timing, alarm{now: m.now}
	a.set(m.lists.due, m.lists.overdue, m.lists.outdated)
	a.set(m.identity.notBefore, m.identity.renewed.Add(t.period()))
	for _, w := range m.writes {
		a.set(w.overdue)
	}
	for _, g := range m.guards.all {
		a.set(g.expiry(), g.validUntil(), g.settlingSince.Add(t.LeaseDuration), g.renewedAfter.Add(m.guards.period))
	}
	a.set(m.holding.withheldUntil, m.taking.since.Add(claimDelay))
	if !m.holding.pendingSince.IsZero() {
		a.set(m.unreadShows(), m.contact.when(m.holding.pendingFrom+m.stallPatience()))
	}
	if m.leaving() {
		a.set(m.left.Add(claimDelay), m.left.Add(2*minAnswerTime), m.closesAt(), m.left.Add(t.exitLimit()))
	}
	if mv := m.move; mv != nil {
		a.set(m.phaseEnds(), mv.closed.Add(slowDrain))
		m.wakeForTakers(&a, mv.proposal)
	}
	if m.view == nil {
		return a.next
	}
	for _, b := range m.view.buckets {
		if b.held() && b.UID != m.identity.uid() {
			a.set(m.contact.when(m.lateAt(b)), m.contact.when(m.expiresAt(b)-m.server.writes), m.contact.when(m.expiresAt(b)))
		}
	}
	for _, since := range m.orphans.absent {
		a.set(m.contact.when(since + m.longestLease()))
	}
	m.wakeForTakers(&a, m.orphans.proposal)
	if !m.orphans.coldSince.IsZero() {
		a.set(m.gathering())
	}
	a.set(m.arrivals.last.Add(m.settling()), m.arrivals.first.Add(maxSettlings*m.settling()), m.leveller.stuckUntil)
	return a.next
}

func (m *Machine) wakeForTakers(a *alarm, p proposal) {
	for _, part := range p {
		if b := m.view.bucket(part.to); b != nil {
			a.set(part.asked.Add(m.answerTime(b)), m.contact.when(m.overdueAt(b)))
		}
	}
}
