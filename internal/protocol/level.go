// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// arrivals follows which buckets have come for a share.
type arrivals struct {
	buckets []types.UID
	// last is when one last came, and first when the run of arrivals began that this belongs to.
	first, last time.Time
	// rollingOut is set if the latest seems to be of another revision than those with rows.
	rollingOut bool
}

// leveller decides when this replica is to give rows away to level the load.
type leveller struct {
	// levelling is set from a change of the buckets or the table until no move is left.
	levelling bool
	// overworked says since when each bucket has had too much of the work.
	overworked map[types.UID]time.Time
	// levellingWork is set from when that has lasted until no move for work is left.
	levellingWork bool
	// stuckUntil is when to look again for something to give, unless the table changes first.
	stuckUntil time.Time
	// refusedUntil is how long to offer nothing, after a taker had no room.
	refusedUntil time.Time
	// tooBig is the namespace that was last named as too big to level.
	tooBig string
	trend  trend
}

const (
	// shortSettling outlasts the default period of a readiness probe, in case this is a rolling update after all.
	shortSettling = 11 * time.Second
	// maxSettlings is how many times as long a run of arrivals may hold moves up.
	maxSettlings = 4
)

// settling is how long moves wait after an arrival. A newcomer in a rolling
// update is about to inherit a share, and should get no other first.
func (m *Machine) settling() time.Duration {
	if m.arrivals.rollingOut {
		return m.cfg.Timing.LeaseDuration / 2
	}
	return min(m.cfg.Timing.LeaseDuration/2, shortSettling)
}

// template returns what the names of a ReplicaSet's pods, or a StatefulSet's, have in common.
func template(b *bucket) string {
	pod := table.Holder(b.Lease)
	return pod[:strings.LastIndex(pod, "-")+1]
}

func (m *Machine) learnArrivals(old *view) {
	a, v := &m.arrivals, m.view
	var buckets []types.UID
	for _, b := range v.buckets {
		// One that is merely overdue still counts, or every delay would look like an arrival.
		if !m.staying(b) || b.report.BackingOff || m.onProbation(b) {
			continue
		}
		buckets = append(buckets, b.UID)
		if slices.Contains(a.buckets, b.UID) {
			continue
		}
		if m.reached(a.last.Add(m.settling())) {
			a.first = m.now
		}
		a.last = m.now
		a.rollingOut = slices.ContainsFunc(v.buckets, func(other *bucket) bool {
			return other.held() && v.shares[other.UID] != nil && template(other) != template(b)
		})
	}
	if old == nil || old.table.Epoch != v.table.Epoch || !slices.Equal(buckets, a.buckets) {
		m.leveller.levelling = true
		m.leveller.stuckUntil = time.Time{}
	}
	a.buckets = buckets
}

// level begins a move, if the balancer wants one from this replica.
func (m *Machine) level() {
	a, lv, me := &m.arrivals, &m.leveller, m.identity.uid()
	quiet := m.reached(a.last.Add(m.settling()))
	if !quiet && !m.reached(a.first.Add(maxSettlings*m.settling())) || !m.reached(lv.refusedUntil) || !m.settled() {
		return
	}
	// If arrivals never end, moves go ahead without the latest.
	members := m.members(func(b *bucket) bool {
		return slices.Contains(a.buckets, b.UID) && m.able(b) && (quiet || m.view.shares[b.UID] != nil || m.passed(m.peers.seen[b.UID].first+m.settling()))
	})
	if move, ok := m.nextForWork(members); ok && move.From == me && m.pick(move, forWork) {
		return
	}
	switch move, ok := balance.Next(members, balance.Size(members), lv.levelling); {
	case !ok:
		// A replica that stands aside is passed over, and may still have a move to make.
		aside := slices.ContainsFunc(members, func(b balance.Member) bool { return b.Stuck && b.Bucket == me })
		lv.levelling = lv.levelling && aside && !lv.stuckUntil.IsZero()
		m.warnTooBig(members)
	case move.From != me || m.mayBeAge(move):
	case !m.pick(move, forSize):
		// The others would wait for this move for ever.
		m.standAside()
	}
}

// pick begins the move, if this replica has a run of hashes that suits it.
func (m *Machine) pick(move balance.Move, r reason) bool {
	ranges := m.rows().Minus(m.room.parked)
	points, _ := m.replica.Load(ranges)
	run, ok := move.Pick(m.view.table, ranges.Minus(m.replica.Pinned()), points)
	if ok {
		m.begin(r, hashrange.Set{run}, move.To)
	}
	return ok
}

// standAside has the others pass this replica over for a time. What kept it from giving may be work that was
// measured before the table last changed, so the first time lasts only until all have measured their own.
// Later ones end the levelling, and are longer, since each costs two reports.
func (m *Machine) standAside() {
	switch lv := &m.leveller; {
	case lv.stuckUntil.IsZero():
		lv.stuckUntil = m.now.Add(m.cfg.Timing.WorkWindow())
	case m.reached(lv.stuckUntil):
		lv.stuckUntil = m.now.Add(2 * m.workPatience())
		lv.levelling = false
	}
}

// workPatience is how long the work must be uneven before it is levelled. A burst
// stays in the loads for a window after it ends, so one shorter than that moves nothing.
func (m *Machine) workPatience() time.Duration {
	return 2 * m.cfg.Timing.WorkWindow()
}

func (m *Machine) nextForWork(members []balance.Member) (balance.Move, bool) {
	lv, overworked := &m.leveller, map[types.UID]time.Time{}
	for _, uid := range balance.Overworked(members) {
		overworked[uid] = cmp.Or(lv.overworked[uid], m.now)
		lv.levellingWork = lv.levellingWork || m.reached(overworked[uid].Add(m.workPatience()))
	}
	lv.overworked = overworked
	if !lv.levellingWork {
		return balance.Move{}, false
	}
	move, ok := balance.Next(members, balance.Work, true)
	if !ok {
		lv.levellingWork = false
		clear(lv.overworked)
	}
	return move, ok
}

// settled reports whether every row is with a replica that has synced it and
// means to stay. That makes moves happen one at a time.
func (m *Machine) settled() bool {
	v := m.view
	for uid := range v.shares {
		b := v.bucket(uid)
		if b == nil || !m.punctual(b) || b.report != nil && (len(b.report.Offers) > 0 || !v.current(b)) {
			return false
		}
	}
	return !m.rowsMustMove()
}

func (m *Machine) warnTooBig(members []balance.Member) {
	own := m.identity.published
	if own == nil || own.LargestNamespace == "" || own.Largest < balance.Noteworthy || own.LargestNamespace == m.leveller.tooBig || !balance.TooBig(own.Heaviest, members) {
		return
	}
	m.leveller.tooBig = own.LargestNamespace
	m.cfg.Log.Warn("A namespace is too big to level, and more replicas will not lighten this one: split the namespace, or divide it with "+m.cfg.OwnerKeyOption,
		"namespace", own.LargestNamespace, "objects", own.Largest, "others", int(balance.Objects.Target(members)))
}
