// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file is the step that a handover may take first: the giver works on
// while its receivers read. No key's safety rests on it. The giver still drains
// and writes the table, and a receiver admits nothing until it has proved that
// its caches are as new as the moment at which it won.

// A read of this many bytes, or of this many objects, takes about as long as
// that proof. Less is quicker to read after the move.
const (
	warmBytes   = 32 << 20
	warmObjects = 5000
)

// warmLimit is how long rows that need not go wait for their receiver, in lease durations.
const warmLimit = 5

// worthWarming reports whether b can read ranges ahead, and would take long over load.
func (v *view) worthWarming(b *bucket, load table.Load) bool {
	if b.report.Filtering == filtering.InClient {
		load = table.Load{}
		for _, other := range v.buckets {
			if other.report != nil && v.shares[other.UID] != nil {
				load = load.Plus(table.Total(other.report.Load))
			}
		}
	}
	return b.report.Revision > 0 && float64(load.Bytes)/warmBytes+float64(load.Objects)/warmObjects >= 1
}

// warmTime returns how long o may wait for its receivers. It is not positive if o had better not.
func (h *handover) warmTime(o *offer) time.Duration {
	m, v := h.membership, h.membership.reader.view
	if v == nil || h.pending && !o.final || o.park || o.to == "" && !o.final {
		return 0
	}
	points, _ := h.local.Load(o.ranges.Intersect(h.working()))
	if len(points) == 0 || !slices.ContainsFunc(v.buckets, func(b *bucket) bool {
		return o.isFor(b) && b != m.own(v) && m.able(b) && v.worthWarming(b, points.Total())
	}) {
		return 0
	}
	if !o.final {
		return warmLimit * h.Timing.LeaseDuration
	}
	// The grace period allows for the drain limit, so the wait must leave enough of that for the drain.
	return h.Timing.DrainLimit - max(h.Timing.DrainLimit/10, 2*h.local.Activity(nil).Longest)
}

func (o *offer) isFor(b *bucket) bool {
	return o.to == "" || o.to == b.UID
}

// close ends the warm-up, and so stops admission.
func (h *handover) close(why string) {
	o := h.offer
	h.Log.Info("Draining rows that were offered", "because", why, "waited", h.Clock.Now().Sub(o.began))
	if o.warming, o.closed = false, h.Clock.Now(); !o.final {
		o.began = o.closed
	}
	h.assign()
}

// warm takes an offer that is warming as far as v allows.
func (h *handover) warm(v *view) {
	m, o := h.membership, h.offer
	o.parts = slices.DeleteFunc(slices.Clone(o.parts), func(part table.Offer) bool {
		b := v.bucket(part.To)
		return b == nil || !m.able(b) || !m.rollCall.punctual(b)
	})
	if o.stalled && !o.ranges.Intersect(h.working()).Empty() {
		h.withdraw("this replica has synced it after all")
		return
	}
	if (o.final || o.stalled) && !h.divide(v) {
		return
	}
	if why := h.obstacle(v); why != "" {
		h.withdraw(why)
		return
	}
	if !slices.ContainsFunc(o.parts, func(part table.Offer) bool {
		b := v.bucket(part.To)
		unread := table.Ranges(part.Ranges).Minus(table.Ranges(b.report.Warm)).Minus(table.Ranges(b.report.Memory.Parked))
		return (o.stalled && b.report.Revision > 0 || v.worthWarming(b, part.Load)) && !unread.Empty()
	}) {
		if o.stalled {
			h.startBackOff("Cannot sync rows; giving them back", o.ranges)
		}
		h.close("no receiver has much left to read")
	}
}

func (h *handover) withdraw(why string) {
	h.Log.Info("Withdrawing an offer", "ranges", h.offer.ranges.String(), "because", why)
	h.offer = nil
}

// obstacle says why rows that need not go are to stay after all, or nothing.
func (h *handover) obstacle(v *view) string {
	switch o := h.offer; {
	case o.final:
		return ""
	case len(o.parts) == 0:
		return "its receiver is gone, or cannot read it"
	case o.stalled:
		return ""
	case !table.Ranges(v.bucket(o.to).report.Memory.Parked).Intersect(o.ranges).Empty():
		h.refusedUntil = h.Clock.Now().Add(warmLimit * h.Timing.LeaseDuration)
		return "its receiver has no room for it"
	case h.pending || slices.ContainsFunc(v.buckets, func(b *bucket) bool { return b.held() && b.report != nil && b.report.Leaving }):
		return "other rows have to move first"
	}
	return ""
}

// divide finds receivers for the offer's rows that have none. It reports whether that is done.
func (h *handover) divide(v *view) bool {
	m, o := h.membership, h.offer
	rest := h.rows().Intersect(o.ranges)
	for _, part := range o.parts {
		rest = rest.Minus(table.Ranges(part.Ranges))
	}
	if rest.Empty() {
		return true
	}
	if o.final && !h.announced(v) {
		return false
	}
	takers, done := m.takers(v, func(b *bucket) bool {
		return b != m.own(v) && m.able(b) && m.rollCall.punctual(b) && (o.final || h.mightDoBetter(v, b))
	})
	if len(takers) > 0 {
		shares := balance.Spread(v.table, rest, h.points(rest), takers).Shares()
		for _, taker := range takers {
			h.propose(v.bucket(taker.Bucket), shares[taker.Bucket].Intersect(rest))
		}
	}
	return done
}

// propose adds a part to the offer.
func (h *handover) propose(to *bucket, ranges hashrange.Set) {
	if ranges.Empty() {
		return
	}
	part := table.Offer{To: to.UID, Ranges: table.Spans(ranges), Load: h.points(ranges).Total(), Busy: h.local.Activity(ranges).Keys}
	h.offer.parts = append(h.offer.parts, part)
	h.Log.Info("Offered rows; working on while their receiver reads them", "ranges", ranges.String(), "to", table.Holder(to.Lease), "reason", h.offer.reason)
}

// offered is the receiver's side: the ranges that others are about to give to this replica.
type offered struct {
	ranges hashrange.Set
	// urgent outlasts its offer, which ends before the keys are enqueued.
	urgent table.KeyDigests
	// unreadFrom is when, by the contact clock, the last was added.
	unreadFrom time.Duration
}

func (h *handover) learnOffers(v *view) {
	var ranges hashrange.Set
	var urgent table.KeyDigests
	for _, part := range v.offersTo(h.membership.identity.uid()) {
		ranges, urgent = ranges.Union(table.Ranges(part.Ranges)), append(urgent, part.Busy...)
	}
	if added := ranges.Minus(h.offered.ranges); !added.Empty() {
		h.Log.Info("Was offered rows; reading them", "ranges", added.String())
		h.room.expect(added, v.loadOf(added))
		h.offered.urgent, h.offered.unreadFrom = urgent, h.membership.contact.now()
	}
	h.offered.ranges = ranges
}

// accepted returns the offered ranges, unless the replica is in no state to take rows.
func (h *handover) accepted() hashrange.Set {
	if h.leaving() || h.guards.waiting() || !h.reached(h.backOffUntil) {
		return nil
	}
	return h.offered.ranges
}

// followWarmUp backs off from offers that have failed to be read for a lease duration. With no error it
// waits much longer, since the read may only be long. The offer of stalled rows would otherwise never end.
func (h *handover) followWarmUp(wanted, before hashrange.Set) {
	contact := h.membership.contact
	if read := h.progress.Warm.Minus(before); !read.Empty() {
		h.Log.Info("Read offered rows", "ranges", read.String(), "took", contact.now()-h.offered.unreadFrom)
	}
	patience := 2*warmLimit*h.Timing.LeaseDuration + h.backOff
	if h.progress.Err != nil {
		patience = h.Timing.LeaseDuration
	}
	if unread := wanted.Minus(h.progress.Warm); !unread.Empty() && contact.passed(h.offered.unreadFrom+patience) {
		h.startBackOff("Cannot read offered rows; leaving them with their owner", unread)
	}
}
