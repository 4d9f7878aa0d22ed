// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// restart takes back the rows of an earlier process in the same pod. The kubelet
// starts a container again only once it has ended, so that process admits nothing.
//
// The rows go to a new bucket, by a write of the table. Had this process adopted
// the old bucket, a write that the dead one sent could still give them away.
type restart struct {
	*loop
	membership *membership
	table      *tableLease

	// earlier are the pod's buckets in the first view, which is from before this process had one.
	earlier []types.UID
	// looping is set if one of those was of a restart too, and did not last.
	looping bool
}

// learn is given the first view.
func (r *restart) learn(v *view) {
	for _, b := range v.buckets {
		if r.PodUID == "" || b.report == nil || b.report.PodUID != r.PodUID || b.held() && table.Holder(b.Lease) != r.Pod {
			continue
		}
		r.earlier = append(r.earlier, b.UID)
		// Both times are by the clock of the process that wrote them.
		if began, ended := b.Spec.AcquireTime, b.Spec.RenewTime; b.report.Restarted && began != nil && ended != nil {
			r.looping = r.looping || ended.Sub(began.Time) < r.Timing.LeaseDuration
		}
	}
}

// rows returns those that are to be taken back. Released ones are for a cold
// start to divide, unless there is no sign of another replica.
func (r *restart) rows(v *view) (rows hashrange.Set) {
	for _, uid := range r.earlier {
		if b := v.bucket(uid); b != nil && !r.looping && (b.held() || len(v.buckets) == len(r.earlier)+1) {
			rows = rows.Union(v.shares[uid])
		}
	}
	return rows
}

// takeBack reports whether there were any rows to take.
func (r *restart) takeBack(v *view) bool {
	rows, next := r.rows(v), v.table
	if rows.Empty() {
		return false
	}
	for _, row := range rows {
		next = next.Assign(row, r.membership.identity.uid())
	}
	r.table.write(v, next, func() {
		r.Log.Info("Took back the rows of this pod's last process", "ranges", rows.String(), "epoch", v.table.Epoch+1)
	})
	return true
}

// spent reports whether b is an earlier process's, and can be fenced with no wait.
func (r *restart) spent(v *view, b *bucket) bool {
	return slices.Contains(r.earlier, b.UID) && (r.looping || v.shares[b.UID] == nil)
}
