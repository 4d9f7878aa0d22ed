// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// claimDelay lets one report answer an offer and say that it is read, if the read is quick.
const claimDelay = minAnswerTime / 3

// taking is the ranges that are proposed to this replica.
type taking struct {
	// accepted has them all, and fromOwners those that their owners have offered.
	accepted, fromOwners hashrange.Set
	// arriving are those that the watch has shown to be this replica's, and no view yet. Their last
	// owner has stopped, so their proof can begin. On a slow server that saves the time of a list.
	arriving hashrange.Set
	// since is when the last were added, and from is that by the contact clock.
	since time.Time
	from  time.Duration
	// urgent outlasts its offer, which ends before the keys are enqueued.
	urgent table.KeyDigests

	// Others are to prefer another taker until backOffUntil, because this one has failed to read.
	backOff      time.Duration
	backOffUntil time.Time
}

// accept finds the offers to this replica.
func (m *Machine) accept() {
	t, me := &m.taking, m.identity.uid()
	var accepted, fromOwners hashrange.Set
	var urgent table.KeyDigests
	for _, b := range m.view.buckets {
		p := m.orphans.proposal
		if b.UID != me {
			p = m.proposalOf(b)
		}
		for _, part := range p {
			if part.to != me {
				continue
			}
			accepted = accepted.Union(part.ranges.Minus(m.rows()))
			fromOwners = fromOwners.Union(part.ranges.Intersect(m.view.shares[b.UID]))
			urgent = append(urgent, part.busy...)
		}
	}
	if m.leaving() {
		accepted = fromOwners.Intersect(t.accepted).Minus(m.orphans.all)
	}
	if added := accepted.Minus(t.accepted); !added.Empty() {
		m.cfg.Log.Info("Was offered rows", "ranges", added.String())
		m.room.expect(added, m.view.loadOf(added))
		t.urgent = urgent
		t.since = m.now
		t.from = m.contact.at(m.now)
	}
	t.accepted = accepted
	t.fromOwners = fromOwners
	t.arriving = m.watchedRows(accepted)
	m.backOffIfUnread()
}

// watchedRows returns those of ranges that the watch gives to this replica, if it is ahead of the view.
func (m *Machine) watchedRows(ranges hashrange.Set) hashrange.Set {
	v := m.view
	if ranges.Empty() || !v.hasTable() || sameVersion(m.peers.seen[v.tableLease.UID].lease, v.tableLease) {
		return nil
	}
	watched, err := table.Decode(m.peers.seen[v.tableLease.UID].lease.Annotations[table.TableAnnotation])
	if err != nil || watched.Epoch <= v.table.Epoch {
		return nil
	}
	return watched.Shares()[m.identity.uid()].Intersect(ranges)
}

// unread returns the accepted ranges that are still being read.
func (m *Machine) unread() hashrange.Set {
	return m.taking.accepted.Minus(m.holding.progress.Warm).Minus(m.room.parked)
}

// backOffIfUnread waits much longer if there is no error, since the read may only be long.
func (m *Machine) backOffIfUnread() {
	t, lease := &m.taking, m.cfg.Timing.LeaseDuration
	patience := forgetAfter*lease + t.backOff
	if m.holding.progress.Err != nil {
		patience = lease
	}
	if m.unread().Empty() || !m.passed(t.from+patience) || !m.reached(t.backOffUntil) {
		return
	}
	t.backOff = min(max(2*t.backOff, 2*lease), maxWait*lease)
	t.backOffUntil = m.now.Add(t.backOff)
	m.cfg.Log.Error("Cannot read offered rows; leaving them to other replicas", "ranges", m.unread().String(), "backOff", t.backOff, "cause", m.holding.progress.Obstacle)
}

// claims returns the ranges that this replica asks to be given now. It claims
// an orphan only as that falls due, so that the claim shows it to be alive then.
func (m *Machine) claims() hashrange.Set {
	t := &m.taking
	claims := t.fromOwners
	if !m.reached(t.since.Add(claimDelay)) {
		claims = claims.Minus(m.unread())
	}
	return claims.Union(m.orphans.due).Intersect(t.accepted)
}

// takeOrphans writes the table once accepted rows are free. It does not wait for their read, since no key is at work
// there. Every taker does this, and gives the others what they have claimed, since only one write can succeed.
func (m *Machine) takeOrphans() {
	v, free := m.view, m.orphans.free
	mine := m.taking.accepted.Intersect(free)
	if mine.Empty() || m.identity.phase != member || !m.mayWriteTable() {
		return
	}
	next, ranges := v.table, mine
	for _, b := range v.buckets {
		if m.willing(b) {
			claimed := table.Ranges(b.report.Claims).Intersect(free)
			next = next.AssignAll(claimed, b.UID)
			ranges = ranges.Union(claimed)
		}
	}
	next = next.AssignAll(mine, m.identity.uid())
	m.writeTable(next, func(*coordinationv1.Lease) {
		m.cfg.Log.Info("Assigned rows that had no owner", "ranges", ranges.String(), "to", v.holders(next, ranges), "epoch", v.table.Epoch+1)
	})
}
