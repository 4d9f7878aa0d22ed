// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
)

// membership follows who can take rows.
type membership struct {
	buckets  []types.UID
	epoch    uint64
	lastJoin time.Time
	// levelling is set from a change of the members or the table until no move is left.
	levelling bool
	// tooBig is the namespace that was last named as too big to level.
	tooBig string
}

func (r *Replica) noteMembers(v *view) {
	m := &r.members
	var buckets []types.UID
	for _, b := range v.buckets {
		// One that is merely late stays a member, or every delay would look like a join.
		if b.held() && b.report != nil && !b.report.Leaving && !b.report.BackingOff {
			buckets = append(buckets, b.UID)
			if !slices.Contains(m.buckets, b.UID) {
				m.lastJoin = r.Clock.Now()
			}
		}
	}
	m.levelling = m.levelling || m.epoch != v.table.Epoch || !slices.Equal(buckets, m.buckets)
	m.buckets, m.epoch = buckets, v.table.Epoch
}

// planMove starts a handover if the balancer wants one from this replica.
func (r *Replica) planMove(v *view) {
	// A newcomer in a rolling update is about to inherit a share, so it gets none yet.
	if !v.settled() || !r.reached(r.members.lastJoin.Add(r.Timing.LeaseDuration/2)) {
		return
	}
	members := v.members((*bucket).able)
	move, ok := balance.Next(members, r.members.levelling)
	if !ok {
		r.members.levelling = false
		r.warnTooBig(members)
		return
	}
	if move.From != r.identity.uid() {
		return
	}
	points, _ := r.Caches.Load(r.holding.rows)
	if run, ok := move.Pick(v.table, points); ok {
		r.beginGive(&give{ranges: hashrange.Set{run}, to: move.To, reason: "to level the load"})
	}
}

// settled reports whether every row is with a replica that has synced it and
// means to stay. That makes moves happen one at a time.
func (v *view) settled() bool {
	for uid := range v.shares {
		b := v.bucket(uid)
		if b == nil || !b.fresh || b.report != nil && (b.report.Leaving || !v.current(b)) {
			return false
		}
	}
	return true
}

func (r *Replica) warnTooBig(members []balance.Member) {
	own := r.identity.published
	if own == nil || own.LargestNamespace == "" || own.LargestNamespace == r.members.tooBig || !balance.TooBig(own.Largest, members) {
		return
	}
	r.members.tooBig = own.LargestNamespace
	r.Log.Warnw("A namespace is too big to level, and more replicas will not lighten this one: split the namespace, or shard by UID with bucket.ByUID",
		"namespace", own.LargestNamespace, "objects", own.Largest, "others", int(balance.Target(members)))
}
