// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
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

	arrivals arrivals
	epoch    uint64
	// levelling is set from a change of the buckets or the table until no move is left.
	levelling bool
	// tooBig is the namespace that was last named as too big to level.
	tooBig string
}

// settling is how long moves wait after an arrival. A newcomer in a rolling
// update is about to inherit a share, and should get no other first.
func (lv *leveller) settling() time.Duration {
	return lv.Timing.LeaseDuration / 2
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
		}
	}
	lv.levelling = lv.levelling || lv.epoch != v.table.Epoch || !slices.Equal(buckets, a.buckets)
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
	move, ok := balance.Next(members, lv.levelling)
	if !ok {
		lv.levelling = false
		lv.warnTooBig(members)
		return nil
	}
	if move.From != m.identity.uid() {
		return nil
	}
	points, _ := lv.local.Load(v.shares[move.From])
	run, ok := move.Pick(v.table, points)
	if !ok {
		return nil
	}
	// No key stops for a receiver that has not shown itself alive.
	if takers, _ := m.takers(v, func(b *bucket) bool { return b.UID == move.To }); len(takers) == 0 {
		return nil
	}
	return &offer{ranges: hashrange.Set{run}, to: move.To, reason: "to level the load"}
}

// settled reports whether every row is with a replica that has synced it and
// means to stay. That makes moves happen one at a time.
func (lv *leveller) settled(v *view) bool {
	for uid := range v.shares {
		b := v.bucket(uid)
		if b == nil || !lv.membership.rollCall.punctual(b) || b.report != nil && (b.report.Leaving || !v.current(b)) {
			return false
		}
	}
	return true
}

func (lv *leveller) warnTooBig(members []balance.Member) {
	own := lv.membership.identity.published
	if own == nil || own.LargestNamespace == "" || own.LargestNamespace == lv.tooBig || !balance.TooBig(own.Largest, members) {
		return
	}
	lv.tooBig = own.LargestNamespace
	lv.Log.Warnw("A namespace is too big to level, and more replicas will not lighten this one: split the namespace, or divide it with bucket.ByOwner",
		"namespace", own.LargestNamespace, "objects", own.Largest, "others", int(balance.Target(members)))
}
