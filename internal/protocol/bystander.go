// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file spares the server the lists of those who have no part in a planned move. With them, each of its
// steps would cost N lists of N Leases. A wrong answer here delays something until the next renewal's list.

// canIgnore reports whether news of l, or of its deletion, can wait for that.
func (m *Machine) canIgnore(l *coordinationv1.Lease, deleted bool) bool {
	if !m.standsBy() || l.UID != m.view.tableUID() && m.view.bucket(l.UID) == nil || deleted && (l.UID == m.view.tableUID() || table.Holder(l) != "") {
		return false
	}
	watched := m.asWatched()
	switch {
	case !m.onlyOthersMove(watched.view), deleted && watched.view.shares[l.UID] != nil, watched.isSteward() && !m.isSteward():
		return false
	case !watched.settled():
		return true
	}
	// The move has ended. The next one may be this replica's, and a view from the middle of it would show keys as waiting.
	members := watched.members(watched.able)
	next, ok := balance.Next(members, balance.Size(members), true)
	return m.settled() && (!ok || next.From != m.identity.uid())
}

// standsBy reports whether this replica waits for nothing that others do, unless that is an offer to it.
func (m *Machine) standsBy() bool {
	return m.identity.phase == member && m.informed() && m.lists.overdue.IsZero() && m.view.hasTable() &&
		m.move == nil && m.orphans.all.Empty() && m.room.parked.Empty() && !m.leveller.levellingWork &&
		!m.waitingForStock() && !m.server.full && sets.New(m.view.table.NamespaceKeys...).HasAll(m.cfg.NamespaceKeys...)
}

// asWatched returns a copy whose view has the version of each Lease that was seen last. It is only for questions.
func (m *Machine) asWatched() *Machine {
	leases := []coordinationv1.Lease{*m.peers.seen[m.view.tableUID()].lease}
	for _, b := range m.view.buckets {
		leases = append(leases, *m.peers.seen[b.UID].lease)
	}
	watched := *m
	watched.view = newView(&m.cfg, leases, m.view, m.peers.decode)
	return &watched
}

// onlyOthersMove reports whether the view differs from another in no more than moves among other replicas, and their leaving.
func (m *Machine) onlyOthersMove(other *view) bool {
	v, me := m.view, m.identity.uid()
	if !other.hasTable() || !other.shares[me].Equal(m.rows()) || !slices.Equal(other.table.NamespaceKeys, v.table.NamespaceKeys) {
		return false
	}
	for owner := range other.shares {
		if b := other.bucket(owner); b == nil || !b.held() {
			return false
		}
	}
	return slices.EqualFunc(v.buckets, other.buckets, func(was, now *bucket) bool {
		return was.report != nil && now.report != nil && sameStanding(was.report, now.report) &&
			(was.held() == now.held() || now.report.Leaving) &&
			proposalIn(was.report).to(me).Equal(proposalIn(now.report).to(me))
	})
}
