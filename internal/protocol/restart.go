// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// restart knows the buckets of earlier processes in the same pod. The kubelet starts
// a container again only once it has ended, so those admit nothing, and their rows are free.
//
// The rows go to a new bucket, by a write of the table. Had this process adopted
// the old bucket, a write that the dead one sent could still give them away.
type restart struct {
	earlier []types.UID
	// looping is set if one of those was of a restart too, and did not last. The rows are then for the others.
	looping bool
}

// findRestart is given the first view, which is from before this process had a bucket.
func findRestart(cfg *Config, v *view) (r restart) {
	for _, b := range v.buckets {
		if cfg.PodUID == "" || b.report == nil || b.report.PodUID != cfg.PodUID || b.held() && table.Holder(b.Lease) != cfg.Pod {
			continue
		}
		r.earlier = append(r.earlier, b.UID)
		// Both times are by the clock of the process that wrote them.
		if began, ended := b.Spec.AcquireTime, b.Spec.RenewTime; b.report.Restarted && began != nil && ended != nil {
			r.looping = r.looping || ended.Sub(began.Time) < cfg.Timing.LeaseDuration
		}
	}
	return r
}

func (r *restart) takesBack(b *bucket) bool {
	return !r.looping && slices.Contains(r.earlier, b.UID)
}

// rows returns those to take back. Released ones are for a cold start to divide, unless there is no sign of another replica.
func (r *restart) rows(v *view) (rows hashrange.Set) {
	for _, b := range v.buckets {
		if r.takesBack(b) && (b.held() || len(v.buckets) == len(r.earlier)+1) {
			rows = rows.Union(v.shares[b.UID])
		}
	}
	return rows
}

// spent reports whether b is an earlier process's, and can be fenced with no wait.
func (r *restart) spent(v *view, b *bucket) bool {
	return slices.Contains(r.earlier, b.UID) && (r.looping || v.shares[b.UID] == nil)
}
