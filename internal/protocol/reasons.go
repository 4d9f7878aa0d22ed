// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file says of each move of a replica's own rows when it begins,
// which ranges and takers it is for, and when it is called off.

// reason is why rows move. It is logged as it is.
type reason string

const (
	leaving reason = "this replica is leaving"
	forSize reason = "to level the load"
	forWork reason = "to level the work"
	noRoom  reason = "this replica has no room for them"
	// stalled rows go to whoever reads them first. Their owner goes on trying, so a read that is merely long is never lost.
	stalled reason = "this replica cannot sync them"
	// outgrown rows have no taker. They are drained, and then parked.
	outgrown reason = "they have outgrown the memory limit"
	// dividing has no taker either. The cluster-scoped keys are drained, and those that are Namespaces do not come back.
	dividing reason = "keys that are Namespaces are to go with their namespaces"
)

func (r reason) hasTakers() bool {
	return r != outgrown && r != dividing
}

func (r reason) levels() bool {
	return r == forSize || r == forWork
}

func (m *Machine) chooseMove() {
	switch mv := m.move; {
	case !m.leaving():
	case mv != nil && mv.reason == leaving:
		return
	case !mv.isClosed():
		m.begin(leaving, hashrange.All(), "")
		return
	case m.mustClose():
		// Rows that were closed stay so: a write for them may be on its way.
		m.begin(leaving, hashrange.All(), "")
		m.move.writtenOver = mv.writtenOver
		m.close("its time to leave is running out")
		return
	}
	switch {
	case m.move != nil || !m.mayPropose() || !m.mayWriteTable():
	case m.mayDivide():
		m.begin(dividing, clusterScoped, "")
	case !m.holding.pendingSince.IsZero():
		m.offerStalled()
	default:
		m.relieve()
		if m.move == nil {
			m.level()
		}
	}
}

// mayPropose waits a moment for a list that began after Leave. An older one could lack the replica's heir.
func (m *Machine) mayPropose() bool {
	return m.informed() && m.view.hasTable() && (m.identity.phase == joining || m.identity.phase == member) &&
		(!m.view.began.Before(m.left) || m.reached(m.left.Add(claimDelay)))
}

func (m *Machine) stillToMove() hashrange.Set {
	switch mv := m.move; {
	case mv.reason == leaving:
		return mv.ranges
	case mv.reason == dividing && mv.phase == written && !m.inDoubt():
		return nil
	case mv.reason.levels() && mv.phase != written:
		// Hashes can be pinned until the drain ends.
		return mv.ranges.Intersect(m.rows()).Minus(m.replica.Pinned())
	default:
		return mv.ranges.Intersect(m.rows())
	}
}

func (m *Machine) takersOf(mv *move) []balance.Member {
	switch mv.reason {
	case leaving:
		return m.heirs()
	case stalled:
		return m.members(m.mightDoBetter)
	default:
		return m.members(func(b *bucket) bool { return b.UID == mv.to && m.able(b) })
	}
}

// obstacle says why rows that need not go are to stay after all, or nothing.
func (m *Machine) obstacle() string {
	mv := m.move
	switch {
	case mv.isClosed():
	case mv.reason == stalled && mv.ranges.Overlaps(m.working()):
		return "this replica has synced it after all"
	case !mv.reason.levels() || len(mv.proposal) == 0:
	case table.Ranges(m.view.bucket(mv.to).report.Memory.Parked).Overlaps(mv.ranges):
		m.leveller.refusedUntil = m.now.Add(forgetAfter * m.cfg.Timing.LeaseDuration / 2)
		return "its taker has no room for it"
	case !m.holding.pendingSince.IsZero() || m.rowsMustMove():
		return "other rows have to move first"
	}
	return ""
}

// rowsMustMove reports whether a replica is leaving, late or gone.
func (m *Machine) rowsMustMove() bool {
	return !m.orphans.all.Empty() || slices.ContainsFunc(m.view.buckets, func(b *bucket) bool { return b.report != nil && b.report.Leaving && m.punctual(b) })
}

// leastRecovery is the time that a stale cache gets however short the lease is.
// A server that has just started tells clients to wait, for 5 s at a time.
const leastRecovery = 10 * time.Second

func (m *Machine) stallPatience() time.Duration {
	if len(m.holding.progress.Stale) > 0 {
		return max(m.cfg.Timing.LeaseDuration, leastRecovery)
	}
	return m.cfg.Timing.LeaseDuration
}

// mightDoBetter reports whether b has no trouble of its own. After a fault of the server, caches recover one by one, which is no cause to move rows.
func (m *Machine) mightDoBetter(b *bucket) bool {
	return b.UID != m.identity.uid() && m.able(b) && m.view.current(b) && m.passed(m.peers.seen[b.UID].recovered+m.stallPatience())
}

func (m *Machine) offerStalled() {
	if !m.passed(m.holding.pendingFrom+m.stallPatience()) || !slices.ContainsFunc(m.view.buckets, m.mightDoBetter) {
		return
	}
	ranges := m.holding.assignment.Cache.Minus(m.working())
	m.cfg.Log.Error("Rows have not synced for a lease duration; offering them to other replicas", "ranges", ranges.String(), "cause", m.holding.progress.Obstacle)
	m.begin(stalled, ranges, "")
}

// relieve offers parked rows to the replica with the most room. Their keys are waiting, so this does not.
func (m *Machine) relieve() {
	if m.room.parked.Empty() {
		return
	}
	var to *bucket
	for _, b := range m.view.buckets {
		if b.UID != m.identity.uid() && m.able(b) && m.view.current(b) && (to == nil || b.room() > to.room()) {
			to = b
		}
	}
	if to == nil {
		return
	}
	if piece := m.room.piece(m.rows(), to.report.Memory, 0); !piece.Empty() {
		m.begin(noRoom, piece, to.UID)
	}
}
