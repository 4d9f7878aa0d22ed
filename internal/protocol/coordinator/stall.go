// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"
)

// This file is the one rule for rows that do not sync, whatever the reason. After a
// lease duration they are offered to other replicas, and their owner goes on trying.
// The first to have read them gets them, so a read that is merely long is never lost.

// leastRecovery is the time that a stale cache gets however short the lease is.
// A server that has just started tells clients to wait, for 5 s at a time.
const leastRecovery = 10 * time.Second

// lasted reports whether the owner's patience has passed, by the contact clock.
func (h *handover) lasted(since time.Duration) bool {
	patience := h.Timing.LeaseDuration
	if len(h.progress.Stale) > 0 {
		patience = max(patience, leastRecovery)
	}
	return h.membership.contact.passed(since + patience)
}

// mightDoBetter reports whether b has no such trouble of its own.
func (h *handover) mightDoBetter(v *view, b *bucket) bool {
	m := h.membership
	// After a fault of the server, caches recover one by one. That is no cause to move rows.
	return b != m.own(v) && m.able(b) && m.rollCall.punctual(b) && v.current(b) && h.lasted(m.peers.of(b).recovered)
}

func (h *handover) offerStalled(v *view) {
	ranges := h.rows().Minus(h.working()).Minus(h.room.parked).Minus(h.withheld)
	if !h.lasted(h.pendingFrom) || !slices.ContainsFunc(v.buckets, func(b *bucket) bool { return h.mightDoBetter(v, b) }) {
		return
	}
	h.Log.Error("Rows have not synced for a lease duration; offering them to other replicas", "ranges", ranges.String(), "cause", h.progress.Obstacle)
	h.offer = &offer{ranges: ranges, reason: "this replica cannot sync them", stalled: true, warming: true, began: h.Clock.Now()}
}
