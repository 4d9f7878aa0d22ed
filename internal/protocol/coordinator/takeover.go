// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// takeover finds new owners for the rows of replicas that are gone. Every
// replica does this, and compare-and-swap picks the one whose write counts.
type takeover struct {
	*loop
	membership *membership
	table      *tableLease
	coldStart  *coldStart
	restart    *restart

	// absent says since when, by the contact clock, an owner of rows has had no
	// Lease. It may be alive, and admits keys until its last renewal runs out.
	absent map[absence]time.Duration
	// writes are those that fence or delete a bucket.
	writes map[types.UID]*write
}

// absence includes the table, because table.Unknown stands for other replicas in each.
type absence struct {
	table, bucket types.UID
}

func (t *takeover) learn(v *view) {
	absent := map[absence]time.Duration{}
	for uid := range v.shares {
		if v.bucket(uid) == nil {
			key := absence{v.tableUID(), uid}
			since, known := t.absent[key]
			if !known {
				since = t.membership.contact.now()
			}
			absent[key] = since
		}
	}
	writes := make(map[types.UID]*write, len(v.buckets))
	for _, b := range v.buckets {
		if writes[b.UID] = t.writes[b.UID]; writes[b.UID] == nil {
			writes[b.UID] = &write{}
		}
	}
	t.absent, t.writes = absent, writes
}

// tidy fences the buckets that have expired, and deletes those that have ended and that no row names.
func (t *takeover) tidy(v *view) {
	m := t.membership
	for _, b := range v.buckets {
		switch w := t.writes[b.UID]; {
		case b == m.own(v) || !m.reader.free(w):
		case b.held() && t.restart.spent(v, b):
			t.Chores.Update(withoutHolder(b.Lease), m.reader.begin(w, "fencing Lease "+b.Name, nil))
		case b.held() && m.peers.expired(b):
			// This fails if it was renewed after all, and otherwise no renewal can succeed again.
			t.Chores.Update(withoutHolder(b.Lease), m.reader.begin(w, "fencing Lease "+b.Name, func() {
				t.Log.Warn("Fenced a bucket whose Lease expired", "bucket", b.Name, "pod", table.Holder(b.Lease))
				t.announceFencing(b)
			}))
		// A row that is written for it from an older view is free at once while
		// the Lease exists, and would otherwise wait as for an absent one.
		case !b.held() && v.shares[b.UID] == nil && m.peers.silence(b) >= t.Timing.period() && m.isFirst(v):
			t.Chores.Delete(b.Lease, m.reader.begin(w, "deleting Lease "+b.Name, nil))
		}
	}
}

// assign writes the table with the free rows in live hands.
func (t *takeover) assign(v *view) {
	free, points := t.freeRows(v)
	cold := !free.Empty() && !slices.ContainsFunc(v.buckets, func(b *bucket) bool { return b.held() && v.shares[b.UID] != nil })
	if !cold {
		t.coldStart.end()
	}
	if free.Empty() || cold && !t.coldStart.gathered(v) {
		return
	}
	takers, _ := t.membership.takers(v, func(*bucket) bool { return true })
	if len(takers) == 0 {
		return
	}
	reason := "their replica is gone"
	if cold {
		reason = "no replica holds any"
		counted, ready := t.coldStart.count(takers, remembered(v, free, len(takers)))
		if !ready {
			return
		}
		if counted != nil {
			points = counted
		}
	}
	next := balance.Spread(v.table, free, points, takers)
	t.table.write(v, next, func() {
		t.Log.Info("Assigned rows", "ranges", free.String(), "to", v.holders(next, free), "reason", reason, "epoch", v.table.Epoch+1)
	})
}

// freeRows returns the rows that no replica can be admitting, and what their
// last owners said was in them.
func (t *takeover) freeRows(v *view) (hashrange.Set, balance.Points) {
	m := t.membership
	var free hashrange.Set
	wait := max(t.Timing.LeaseDuration, m.peers.longest)
	for uid, share := range v.shares {
		switch b := v.bucket(uid); {
		case b == nil && uid == table.Nobody && v.firstInstall(m.firstTable):
		case b == nil:
			if !m.contact.passed(t.absent[absence{v.tableUID(), uid}] + wait) {
				continue
			}
		case b.held():
			continue
		}
		free = free.Union(share)
	}
	return free, v.loadOf(free)
}
