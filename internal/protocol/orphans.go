// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// orphans are the rows whose owner will not propose them, because it is late or gone.
type orphans struct {
	// due is the part of all that is free, or whose owner is about to be fenced. No replica can be admitting the part that is free.
	all, due, free hashrange.Set
	// absent says since when, by the contact clock, an owner of rows has had no
	// Lease. It may be alive, and admits keys until its last renewal runs out.
	absent   map[absence]time.Duration
	proposal proposal

	// coldSince is set once every row is found to be an orphan. counted is set once a census has brought points since.
	coldSince time.Time
	counted   bool
	points    balance.Points
}

// absence includes the table, because table.Unknown stands for other replicas in each.
type absence struct {
	table, bucket types.UID
}

func (o *orphans) noteCensus(points balance.Points) {
	if !o.coldSince.IsZero() {
		o.counted = true
		o.points = points
	}
}

func (m *Machine) findOrphans() {
	v, o := m.view, &m.orphans
	var all, due, free hashrange.Set
	var absent map[absence]time.Duration
	for uid, share := range v.shares {
		switch b := v.bucket(uid); {
		case uid == m.identity.uid():
		case b == nil && !m.neverAdmitted(uid):
			key := absence{v.tableUID(), uid}
			since, known := o.absent[key]
			if !known {
				since = m.contact.at(m.now)
			}
			if absent == nil {
				absent = map[absence]time.Duration{}
			}
			absent[key] = since
			all = all.Union(share)
			if m.passed(since + m.longestLease()) {
				free = free.Union(share)
			}
		case b == nil || !b.held() || m.restart.takesBack(b):
			free = free.Union(share)
		// On a slow server a claim must set out early, to arrive with the fence.
		case m.seenFenced(b) || m.late(b) && m.passed(m.expiresAt(b)-m.server.writes) || m.expired(b):
			due = due.Union(share)
		case m.late(b):
			all = all.Union(share)
		}
	}
	o.absent = absent
	o.free = free
	o.due = due.Union(free)
	o.all = all.Union(o.due)
	o.proposal = o.proposal.within(o.all, anyone)
	if o.all.Empty() {
		*o = orphans{}
	}
}

// neverAdmitted reports whether an owner with no bucket stands for rows that nobody is admitting.
func (m *Machine) neverAdmitted(owner types.UID) bool {
	return owner == table.Released || owner == table.Nobody && m.view.firstInstall(m.firstTable)
}

// proposeOrphans is the steward's job, but a pod's own rows are proposed to it by itself.
func (m *Machine) proposeOrphans() {
	o, me := &m.orphans, m.identity.uid()
	if o.all.Empty() {
		return
	}
	m.awaitClaims(o.proposal, o.free)
	takers := m.takers(func(*bucket) bool { return true })
	back := m.restart.rows(m.view).Intersect(o.all)
	o.proposal = o.proposal.within(o.all.Minus(back), among(takers))
	if !back.Empty() {
		o.proposal = append(o.proposal, part{to: me, ranges: back})
	}
	if len(takers) > 0 && m.isSteward() {
		m.proposeRest(takers)
	}
	m.again = m.again || !m.taking.accepted.Covers(o.proposal.to(me))
}

func (m *Machine) proposeRest(takers []balance.Member) {
	o := &m.orphans
	// The offers of an owner that has died, or of the last steward, may have been read already.
	for _, b := range m.view.buckets {
		if b.UID != m.identity.uid() {
			o.proposal = append(o.proposal, m.proposalOf(b).within(o.all.Minus(o.proposal.ranges()), among(takers))...)
		}
	}
	rest := o.all.Minus(o.proposal.ranges())
	if rest.Empty() || rest.Equal(hashrange.All()) && !m.readyToStart(len(takers)) {
		return
	}
	points := o.points.Within(rest)
	if len(points) == 0 {
		points = m.view.loadOf(rest)
	}
	o.proposal = append(o.proposal, m.propose(rest, points, takers, "their owner is late or gone")...)
}

// gatherPeriod is how long a cold start waits for one more replica. It waits five times that in all.
const gatherPeriod = 3 * time.Second

// readyToStart is for when no live replica has a row. It waits for replicas that start together,
// and counts the objects unless an earlier run has, so that none has to read more than its share.
func (m *Machine) readyToStart(takers int) bool {
	o := &m.orphans
	if o.coldSince.IsZero() || m.stockAtWork() {
		o.coldSince = m.now
	}
	quiet, limit := m.gathering()
	joining := slices.ContainsFunc(m.view.buckets, func(b *bucket) bool { return m.staying(b) && m.punctual(b) && b.report.Joining })
	switch {
	case !m.reached(limit) && (joining || !m.reached(quiet)):
		return false
	case takers == 1 || o.counted || m.view.remembers(takers):
		return true
	}
	m.count()
	return false
}

// gathering returns when no replica will have come for long enough, and when to go ahead regardless. In a rollout
// from stock the pods come one by one. The wait after stock is then shared between them and the read.
func (m *Machine) gathering() (quiet, limit time.Time) {
	last, since, lease := m.arrivals.last, m.orphans.coldSince, m.cfg.Timing.LeaseDuration
	switch {
	case m.stockAtWork():
		return last.Add(2 * lease), since.Add(lease)
	case m.waitingForStock():
		return last.Add(lease / 3), since.Add(lease / 2)
	}
	return last.Add(gatherPeriod), since.Add(5 * gatherPeriod)
}
