// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file judges the buckets in the view. A silent one is first overdue, and is given
// no rows. It is then late, and its rows are proposed. At last it has expired, and is fenced.

// These are in lease durations.
const (
	// forgetAfter is how long a finding stands before it is put to the test again.
	forgetAfter = 10
	// maxWait bounds a wait that doubles.
	maxWait = 32
)

// periodOf allows for replicas that differ, as they do while new timings are rolled out.
func (m *Machine) periodOf(b *bucket) time.Duration {
	if b.report == nil {
		return m.cfg.Timing.period()
	}
	return max(m.cfg.Timing.period(), min(b.report.Period.Duration(), table.Duration(b.Lease)))
}

// answerTime is how long b may take to answer a report, if it is alive. Its list and its renewal may
// each wait for an earlier one. Its requests may be slower than this replica's, so it states their latency.
func (m *Machine) answerTime(b *bucket) time.Duration {
	latency := m.server.latency()
	if b.report != nil {
		latency = max(latency, min(b.report.Latency.Duration(), table.Duration(b.Lease)))
	}
	return minAnswerTime + 2*latency
}

func (m *Machine) leaseOf(b *bucket) time.Duration {
	return max(m.cfg.Timing.LeaseDuration, table.Duration(b.Lease))
}

func (m *Machine) longestLease() time.Duration {
	return max(m.cfg.Timing.LeaseDuration, m.peers.longest)
}

func (m *Machine) silence(b *bucket) time.Duration {
	return m.contact.at(m.now) - m.peers.seen[b.UID].changed
}

func (m *Machine) overdueAt(b *bucket) time.Duration {
	return m.peers.seen[b.UID].changed + min(m.periodOf(b)+m.answerTime(b), withDrift(m.leaseOf(b)))
}

// lateAt counts from the end of this replica's own trouble, which the peer may have shared. A read for
// a peer that proves to be alive is waste, on a server that may be struggling.
func (m *Machine) lateAt(b *bucket) time.Duration {
	o, period := m.peers.seen[b.UID], m.periodOf(b)
	return max(max(o.changed, m.contact.resumed)+period+max(period, m.answerTime(b)), o.excused)
}

func (m *Machine) expiresAt(b *bucket) time.Duration {
	return m.peers.seen[b.UID].changed + m.leaseOf(b)
}

// punctual reports whether b has missed no renewal.
func (m *Machine) punctual(b *bucket) bool {
	return b.held() && table.Holder(m.peers.seen[b.UID].lease) != "" && !m.passed(m.overdueAt(b))
}

func (m *Machine) late(b *bucket) bool {
	return b.report != nil && m.contact.running(m.now) && m.passed(m.lateAt(b))
}

// expired reports whether the very version that the view shows has stood for a lease duration.
func (m *Machine) expired(b *bucket) bool {
	return sameVersion(m.peers.seen[b.UID].lease, b.Lease) && m.passed(m.expiresAt(b))
}

// seenFenced reports whether the watch, which may be ahead of the view, has shown that.
func (m *Machine) seenFenced(b *bucket) bool {
	o := m.peers.seen[b.UID]
	return table.Holder(o.lease) == "" && o.report != nil && !o.report.Leaving
}

// fresh reports whether b may still be admitting keys.
func (m *Machine) fresh(b *bucket) bool {
	return b.held() && m.silence(b) < withDrift(m.leaseOf(b))
}

// onProbation reports whether b's pod has crashed, and b is too young to show that it will last,
// which no report can. That takes half a lease duration, and doubles with each crash.
func (m *Machine) onProbation(b *bucket) bool {
	o := m.peers.seen[b.UID]
	count := m.peers.crashes[o.pod].count
	if count == 0 {
		return false
	}
	halves := min(1<<min(count-1, maxWait), maxWait)
	return !m.passed(o.first + time.Duration(halves)*m.cfg.Timing.LeaseDuration/2)
}

// staying reports whether b means to remain.
func (m *Machine) staying(b *bucket) bool {
	return b.held() && b.report != nil && !b.report.Leaving && !m.program.stranger(b)
}

// willing reports whether b could admit rows, if there is no better place.
func (m *Machine) willing(b *bucket) bool {
	return m.staying(b) && m.punctual(b) && !b.report.Joining
}

// able reports whether b is a good place for rows.
func (m *Machine) able(b *bucket) bool {
	return m.willing(b) && !b.report.BackingOff && len(b.report.Stale) == 0 && !m.peers.seen[b.UID].deaf && !m.onProbation(b)
}

// takers returns the replicas for rows that must go somewhere: of those that pass filter, the able ones if there are any.
func (m *Machine) takers(filter func(*bucket) bool) []balance.Member {
	if able := m.members(func(b *bucket) bool { return m.able(b) && filter(b) }); len(able) > 0 {
		return able
	}
	return m.members(func(b *bucket) bool { return m.willing(b) && filter(b) })
}

// isSteward reports whether this is the oldest replica, which does the chores that any could.
// Replicas may disagree on that for a time, which costs only requests.
func (m *Machine) isSteward() bool {
	b := m.view.oldest(func(b *bucket) bool { return m.staying(b) && m.punctual(b) })
	return b != nil && b.UID == m.identity.uid()
}
