// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"cmp"
	"math"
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
}

// leveller decides when this replica is to give rows away to level the load.
type leveller struct {
	*loop
	local      Local
	membership *membership
	room       *room

	arrivals arrivals
	epoch    uint64
	// levelling is set from a change of the buckets or the table until no move is left.
	levelling bool
	// rollingOut is set if the latest arrival seems to be of another revision than those with rows.
	rollingOut bool
	// overworked says since when each bucket has had too much of the work.
	overworked map[types.UID]time.Time
	// levellingWork is set from when that has lasted until no move for work is left.
	levellingWork bool
	// stuckUntil is when to look again for something to give, unless the table changes first.
	stuckUntil time.Time
	// tooBig is the namespace that was last named as too big to level.
	tooBig string
}

// settling is how long moves wait after an arrival. A newcomer in a rolling
// update is about to inherit a share, and should get no other first.
func (lv *leveller) settling() time.Duration {
	if lv.rollingOut {
		return lv.Timing.LeaseDuration / 2
	}
	return min(lv.Timing.LeaseDuration/2, shortSettling)
}

// shortSettling outlasts the default period of a readiness probe, in case this is a rolling update after all.
const shortSettling = 11 * time.Second

// template returns what the names of a ReplicaSet's pods, or a StatefulSet's, have in common.
func template(b *bucket) string {
	pod := table.Holder(b.Lease)
	return pod[:strings.LastIndex(pod, "-")+1]
}

func (lv *leveller) learn(v *view) {
	m, a, now := lv.membership, &lv.arrivals, lv.Clock.Now()
	var buckets []types.UID
	for _, b := range v.buckets {
		// One that is merely late still counts, or every delay would look like an arrival.
		if !b.held() || b.report == nil || b.report.Leaving || b.report.BackingOff || m.peers.onProbation(b) {
			continue
		}
		if buckets = append(buckets, b.UID); !slices.Contains(a.buckets, b.UID) {
			if now.Sub(a.last) >= lv.settling() {
				a.first = now
			}
			a.last = now
			lv.rollingOut = slices.ContainsFunc(v.buckets, func(other *bucket) bool {
				return other.held() && v.shares[other.UID] != nil && template(other) != template(b)
			})
		}
	}
	if lv.epoch != v.table.Epoch || !slices.Equal(buckets, a.buckets) {
		lv.levelling, lv.stuckUntil = true, time.Time{}
	}
	a.buckets, lv.epoch = buckets, v.table.Epoch
}

// plan returns the offer to make, if the balancer wants one from this replica.
func (lv *leveller) plan(v *view) *offer {
	m, a := lv.membership, &lv.arrivals
	quiet := lv.reached(a.last.Add(lv.settling()))
	if !quiet && !lv.reached(a.first.Add(4*lv.settling())) || !lv.settled(v) {
		return nil
	}
	// If arrivals never end, moves go ahead without the latest.
	eligible := func(b *bucket) bool {
		return slices.Contains(a.buckets, b.UID) && m.able(b) && m.rollCall.punctual(b) &&
			(quiet || v.shares[b.UID] != nil || m.contact.passed(m.peers.of(b).first+lv.settling()))
	}
	members := v.members(eligible)
	if move, ok := lv.forWork(members); ok && move.From == m.identity.uid() {
		if run, ok := lv.pick(v, move); ok {
			return lv.offer(v, run, move.To, "to level the work")
		}
	}
	switch move, ok := balance.Next(members, balance.Size(members), lv.levelling); {
	case !ok:
		// A replica that stands aside is passed over, and may still have a move to make.
		aside := slices.ContainsFunc(members, func(b balance.Member) bool { return b.Stuck && b.Bucket == m.identity.uid() })
		lv.levelling = lv.levelling && aside && !lv.stuckUntil.IsZero()
		lv.warnTooBig(members)
	case move.From == m.identity.uid():
		if run, ok := lv.pick(v, move); ok {
			return lv.offer(v, run, move.To, "to level the load")
		}
		// The others would wait for this move for ever.
		lv.standAside()
	}
	return nil
}

// standAside has the others pass this replica over for a time. What kept it from giving may be work that was
// measured before the table last changed, so the first time lasts only until all have measured their own.
// Later ones end the levelling, and are longer, since each costs two reports.
func (lv *leveller) standAside() {
	switch now := lv.Clock.Now(); {
	case lv.stuckUntil.IsZero():
		lv.stuckUntil = now.Add(lv.Timing.WorkWindow())
	case lv.reached(lv.stuckUntil):
		lv.stuckUntil, lv.levelling = now.Add(2*lv.patience()), false
	}
}

// patience is how long the work must be uneven before it is levelled. A burst
// stays in the loads for a window after it ends, so one shorter than that moves nothing.
func (lv *leveller) patience() time.Duration {
	return 2 * lv.Timing.WorkWindow()
}

func (lv *leveller) forWork(members []balance.Member) (balance.Move, bool) {
	overworked := map[types.UID]time.Time{}
	for _, uid := range balance.Overworked(members) {
		overworked[uid] = cmp.Or(lv.overworked[uid], lv.Clock.Now())
		lv.levellingWork = lv.levellingWork || lv.reached(overworked[uid].Add(lv.patience()))
	}
	if lv.overworked = overworked; !lv.levellingWork {
		return balance.Move{}, false
	}
	move, ok := balance.Next(members, balance.Work, true)
	if lv.levellingWork = ok; !ok {
		clear(lv.overworked)
	}
	return move, ok
}

func (lv *leveller) pick(v *view, move balance.Move) (hashrange.Set, bool) {
	ranges := v.shares[move.From].Minus(lv.room.parked)
	points, _ := lv.local.Load(ranges)
	run, ok := move.Pick(v.table, ranges.Minus(lv.local.Pinned()), points)
	return hashrange.Set{run}, ok
}

// offer returns nil until the receiver has shown itself alive. No key stops for one that has not.
func (lv *leveller) offer(v *view, ranges hashrange.Set, to types.UID, reason string) *offer {
	if takers, _ := lv.membership.takers(v, func(b *bucket) bool { return b.UID == to }); len(takers) == 0 {
		return nil
	}
	return &offer{ranges: ranges, to: to, reason: reason}
}

// relieve returns an offer of parked rows, if another replica has room. Their keys are waiting, so this does not.
func (lv *leveller) relieve(v *view) *offer {
	m := lv.membership
	if lv.room.parked.Empty() {
		return nil
	}
	var to *bucket
	free := func(b *bucket) int64 {
		if b.report.Memory.Capacity == 0 {
			return math.MaxInt64
		}
		return b.report.Memory.Room
	}
	for _, b := range v.buckets {
		if b != m.own(v) && m.able(b) && m.rollCall.punctual(b) && v.current(b) && (to == nil || free(b) > free(to)) {
			to = b
		}
	}
	if to == nil {
		return nil
	}
	piece := lv.room.piece(v.shares[m.identity.uid()], to.report.Memory)
	if piece.Empty() {
		return nil
	}
	return lv.offer(v, piece, to.UID, "this replica has no room for them")
}

// settled reports whether every row is with a replica that has synced it and
// means to stay. That makes moves happen one at a time.
func (lv *leveller) settled(v *view) bool {
	for uid := range v.shares {
		b := v.bucket(uid)
		if b == nil || !lv.membership.rollCall.punctual(b) || b.report != nil && (b.report.Leaving || len(b.report.Offers) > 0 || !v.current(b)) {
			return false
		}
	}
	return true
}

func (lv *leveller) warnTooBig(members []balance.Member) {
	own := lv.membership.identity.published
	if own == nil || own.LargestNamespace == "" || own.Largest < balance.Noteworthy || own.LargestNamespace == lv.tooBig || !balance.TooBig(own.Heaviest, members) {
		return
	}
	lv.tooBig = own.LargestNamespace
	lv.Log.Warn("A namespace is too big to level, and more replicas will not lighten this one: split the namespace, or divide it with bucket.ByOwner",
		"namespace", own.LargestNamespace, "objects", own.Largest, "others", int(balance.Objects.Target(members)))
}
