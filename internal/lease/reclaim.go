// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// absences times the owners of rows that have no Lease. Such a replica may be
// alive, and admits keys until its last renewal runs out.
type absences struct {
	since map[absence]time.Time
	// coldSince is when free rows were first found with no replica holding any.
	coldSince time.Time
}

type absence struct {
	table, bucket types.UID
}

// reclaim finds new owners for the rows of replicas that are gone.
func (r *Replica) reclaim(ctx context.Context, v *view) error {
	if err := r.fenceExpired(ctx, v); err != nil || v.outdated {
		return err
	}
	free, points := r.freeRows(v)
	takers := v.takers()
	cold := !free.Empty() && !slices.ContainsFunc(v.buckets, func(b *bucket) bool { return b.held() && v.shares[b.UID] != nil })
	if !cold {
		r.absences.coldSince = time.Time{}
	}
	if free.Empty() || len(takers) == 0 {
		return nil
	}
	reason := "their replica is gone"
	if cold {
		reason = "no replica holds any"
		surveyed, ready := r.coldStart(takers)
		if !ready {
			return nil
		}
		if surveyed != nil {
			points = surveyed
		}
	}
	next := balance.Spread(v.table, free, points, takers)
	written, err := r.writeTable(ctx, v, next)
	if written {
		r.Log.Infow("Assigned rows", "ranges", free.String(), "to", v.holders(next, free), "reason", reason, "epoch", next.Epoch+1)
	}
	return err
}

// fenceExpired clears the holder of each dead bucket. That fails if it was
// renewed after all, and otherwise no renewal can succeed again.
func (r *Replica) fenceExpired(ctx context.Context, v *view) error {
	for _, b := range v.buckets {
		if !b.held() || b.UID == r.identity.uid() || !r.reached(b.since.Add(r.expiry(b))) {
			continue
		}
		if v.outdated && r.renewalDue() {
			break
		}
		v.outdated = true
		r.again()
		if err := r.clearHolder(ctx, b.Lease); err != nil {
			return r.raced(err)
		}
		r.Log.Warnw("Fenced a bucket whose Lease expired", "bucket", b.Name, "pod", table.Holder(b.Lease))
	}
	return nil
}

// freeRows returns the rows that no replica can be admitting, and what their
// last owners said was in them.
func (r *Replica) freeRows(v *view) (hashrange.Set, balance.Points) {
	var free hashrange.Set
	weights := map[uint64]int{}
	absent := map[absence]time.Time{}
	wait := max(r.Timing.LeaseDuration, r.sightings.longestDuration())
	for uid, share := range v.shares {
		switch b := v.bucket(uid); {
		case b == nil && uid == table.Nobody && r.firstInstall(v):
		case b == nil:
			key := absence{v.tableLease.UID, uid}
			since, ok := r.absences.since[key]
			if !ok {
				since = r.Clock.Now()
			}
			absent[key] = since
			if !r.reached(since.Add(wait)) {
				continue
			}
		case b.held():
			continue
		case b.report != nil:
			for _, s := range b.report.Load {
				weights[uint64(s.Start)] += s.Objects
			}
		}
		free = free.Union(share)
	}
	r.absences.since = absent
	return free, balance.NewPoints(weights)
}

// firstInstall reports whether no replica is known to have seen an earlier table.
func (r *Replica) firstInstall(v *view) bool {
	var current types.UID
	if v.tableLease != nil {
		current = v.tableLease.UID
	}
	earlier := func(uid types.UID) bool { return uid != "" && uid != current }
	return !earlier(r.identity.firstTable) && !slices.ContainsFunc(v.buckets, func(b *bucket) bool {
		return b.report == nil || earlier(b.report.FirstTable)
	})
}

// coldStart waits for replicas that start together, and has the first of them
// count the objects, so that none has to cache more than its share.
func (r *Replica) coldStart(takers []balance.Member) (points balance.Points, ready bool) {
	if r.absences.coldSince.IsZero() {
		r.absences.coldSince = r.Clock.Now()
	}
	if !r.reached(r.members.lastJoin.Add(gatherPeriod)) && !r.reached(r.absences.coldSince.Add(5*gatherPeriod)) {
		return nil, false
	}
	if takers[0].Bucket != r.identity.uid() {
		return nil, false
	}
	if len(takers) == 1 {
		return nil, true
	}
	return r.Caches.Survey()
}

// cleanUp has the first replica delete the fenced and released Leases that no row names.
func (r *Replica) cleanUp(ctx context.Context, v *view) error {
	if !r.isFirst(v) {
		return nil
	}
	for _, b := range v.buckets {
		// A row that is written for it from an older list is free at once while
		// the Lease exists, and would otherwise wait as for an absent one.
		if b.held() || v.shares[b.UID] != nil || r.Clock.Now().Sub(b.since) < r.Timing.RetryPeriod || r.renewalDue() {
			continue
		}
		err := r.Store.Delete(ctx, b.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(b.UID))})
		if err := r.raced(err); err != nil {
			return fmt.Errorf("deleting Lease %s: %w", b.Name, err)
		}
	}
	return nil
}

// isFirst picks one replica for chores that any could do.
func (r *Replica) isFirst(v *view) bool {
	i := slices.IndexFunc(v.buckets, (*bucket).staying)
	return i >= 0 && v.buckets[i].UID == r.identity.uid()
}
