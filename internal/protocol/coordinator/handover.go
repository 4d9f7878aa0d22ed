// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

var (
	errReassigned = errors.New("knshard: the key's row is no longer this replica's")
	errFenced     = errors.New("knshard: the bucket Lease was fenced or deleted")
	errStock      = errors.New("knshard: a stock replica may be reconciling")
	errGuards     = errors.New("knshard: the Leases that keep stock replicas out were not renewed in time")
	errStopped    = errors.New("knshard: the replica has stopped")
)

// handover turns this replica's rows into its Assignment, and gives rows away.
// A giver goes through these steps:
//
//  1. begin makes an offer;
//  2. warm waits for the receivers to read its ranges, if those are large;
//  3. admission stops, and offer.drain waits for their reconciles;
//  4. give writes the table, once the receivers have answered a recent roll call.
type handover struct {
	*loop
	local      Local
	membership *membership
	guards     *guards
	table      *tableLease

	room *room

	offer   *offer
	offered offered
	// refusedUntil is how long to offer nothing, after a receiver had no room.
	refusedUntil time.Time
	// withheld are ranges that a table which went backwards may have taken from
	// a live replica. They are left alone until withheldUntil.
	withheld      hashrange.Set
	withheldUntil time.Time

	// progress is the answer to the last Assignment.
	progress Progress
	// syncedEpoch is the latest at which all rows were synced.
	syncedEpoch uint64
	// pending is set while a row is unsynced or stale: since pendingSince, and
	// by the contact clock since pendingFrom.
	pending      bool
	pendingSince time.Time
	pendingFrom  time.Duration

	backOff      time.Duration
	backOffUntil time.Time
}

// rows are this replica's by the latest view.
func (h *handover) rows() hashrange.Set {
	if v := h.membership.reader.view; v != nil {
		return v.shares[h.membership.identity.uid()]
	}
	return nil
}

// learn is where a replica finds that it has gained or lost rows. old is the view
// before v, and was the replica's bucket in it. ended says that this bucket is no more.
func (h *handover) learn(v, old *view, was types.UID, ended bool) {
	var before hashrange.Set
	if old != nil {
		before = old.shares[was]
	}
	switch {
	case ended:
		h.dropAll(errFenced)
		before = nil
	case old == nil:
	case v.tableUID() != old.tableUID():
		// Even rows that both tables give to this replica may have been another's in between.
		if !before.Empty() {
			h.Log.Warn("The table is gone; cancelling reconciles and dropping every row")
		}
		h.dropAll(errReassigned)
		before = nil
	case v.table.Epoch <= old.table.Epoch && !slices.Equal(v.table.Rows, old.table.Rows):
		h.Log.Warn("The table was restored or edited; rows gained by that wait for one lease duration", "epoch", v.table.Epoch, "was", old.table.Epoch)
		h.withheld, h.withheldUntil = h.withheld.Union(hashrange.All().Minus(before)), h.Clock.Now().Add(h.Timing.LeaseDuration)
	}

	rows := h.rows()
	if gained := rows.Minus(before); !gained.Empty() {
		h.Log.Info("Gained rows; reading them", "ranges", gained.String(), "epoch", v.table.Epoch)
		h.announceGain(gained, v, old, h.membership.peers)
		var points balance.Points
		if old != nil {
			points = old.loadOf(gained)
		}
		h.local.Inherit(gained, points)
		h.room.expect(gained, points)
	}
	h.learnOffers(v)
	lost := before.Minus(rows)
	if o := h.offer; o != nil {
		lost = lost.Minus(o.ranges)
		if !o.final {
			if o.ranges = o.ranges.Intersect(rows); o.ranges.Empty() {
				h.offer = nil
			}
		}
	}
	if !lost.Empty() {
		h.Log.Info("The table no longer gives rows to this replica", "ranges", lost.String(), "epoch", v.table.Epoch)
	}
}

func (h *handover) dropAll(cause error) {
	h.progress = h.local.Assign(Assignment{Cause: cause})
	if !h.leaving() {
		h.offer = nil
	}
}

// assign works out the Assignment. Nothing else makes one that admits a key.
func (h *handover) assign() {
	if !h.withheld.Empty() && h.reached(h.withheldUntil) {
		h.withheld = nil
	}
	h.makeRoom()
	h.keepPinned()
	rows, o := h.rows(), h.offer
	a := Assignment{
		Cache: rows.Minus(h.withheld).Minus(h.room.parked), Warm: h.accepted().Minus(h.room.parked), Urgent: h.offered.urgent,
		Until: h.guards.limit(h.membership.identity.until), Cause: errReassigned,
	}
	if a.Until.Before(h.membership.identity.until) {
		a.Lapse = errGuards
	}
	switch {
	case h.guards.waiting():
		// What is read now could be out of date by the time that stock has finished.
		a.Cache, a.Cause = nil, errStock
	case h.leaving():
		a.Cache = a.Cache.Intersect(h.progress.Synced)
	case o != nil && o.writtenOver != "":
		// Should they come back, another replica may have had them meanwhile.
		a.Cache = a.Cache.Minus(o.ranges)
	}
	if a.Admit = a.Cache; o != nil && !o.warming {
		a.Admit = a.Cache.Minus(o.ranges)
	}

	before := h.progress
	h.progress = h.local.Assign(a)
	h.followWarmUp(a.Warm, before.Warm)
	if !h.pending {
		h.pendingSince, h.pendingFrom = h.Clock.Now(), h.membership.contact.now()
	}
	h.pending = !a.Cache.Equal(h.working())
	if gained := h.progress.Synced.Minus(before.Synced); !gained.Empty() {
		took := h.Clock.Now().Sub(h.pendingSince)
		h.Log.Info("Synced rows; admitting their keys", "ranges", gained.String(), "took", took)
		h.Recorder.Synced(took)
		h.backOff = 0
	}
	if !h.progress.Synced.Equal(before.Synced) {
		h.room.reviewAt = time.Time{} // The report that says so must have the room that is left.
	}
	if v := h.membership.reader.view; v != nil && h.progress.Synced.Equal(rows) {
		h.syncedEpoch = v.table.Epoch
	}
}

// makeRoom starts the drain of rows that have outgrown the memory limit, and parks them after it.
func (h *handover) makeRoom() {
	if o := h.offer; o != nil && o.park && !o.drained.IsZero() {
		h.room.park(o.ranges)
		h.offer = nil
	}
	if h.leaving() {
		return
	}
	excess := h.room.review(h.rows(), h.accepted(), h.progress.Synced)
	// Parking the cluster-scoped keys would free nothing, and move them.
	excess = excess.Minus(h.local.Pinned().Intersect(hashrange.Only("")))
	if now := h.Clock.Now(); !excess.Empty() && (h.offer == nil || h.offer.warming) {
		h.Log.Warn("The rows have outgrown the memory limit; parking some", "ranges", excess.String(), "capacity", h.room.state.Capacity)
		h.offer = &offer{ranges: excess, park: true, began: now, closed: now}
	}
}

// keepPinned takes hashes out of an offer for levelling, if they were pinned after it was made.
func (h *handover) keepPinned() {
	o := h.offer
	if o == nil || o.to == "" || o.writtenOver != "" {
		return
	}
	o.ranges = o.ranges.Minus(h.local.Pinned().Minus(h.room.parked))
	if o.ranges.Empty() {
		h.offer = nil
	}
}

// points returns the load of rows, be they cached or parked.
func (h *handover) points(ranges hashrange.Set) balance.Points {
	cached, _ := h.local.Load(ranges.Minus(h.room.parked))
	return balance.Merge(append(cached, h.room.estimate(ranges.Intersect(h.room.parked))...))
}

// bequest returns the work of rows that are being written away, for their receiver to inherit. A report
// outlasts that write, so these are slices of their own, and leave out objects that have yet to be evicted.
func (h *handover) bequest() []table.Slice {
	o := h.offer
	if o == nil || o.writtenOver == "" {
		return nil
	}
	ranges := o.ranges.Intersect(h.rows()).Minus(h.progress.Synced)
	points, _ := h.local.Load(ranges)
	for i, p := range points {
		points[i].Load = table.Load{Work: p.Work}
	}
	return balance.Summarise(ranges, balance.Merge(points))
}

// working returns the ranges whose caches can be relied on.
func (h *handover) working() hashrange.Set {
	if len(h.progress.Stale) > 0 {
		return nil
	}
	return h.progress.Synced
}

func (h *handover) leaving() bool {
	return h.offer != nil && h.offer.final
}

// begin replaces any earlier offer, so o's ranges must include that one's.
func (h *handover) begin(o *offer) {
	now, wait := h.Clock.Now(), h.warmTime(o)
	// Rows that were closed stay so: a write for them may be on its way.
	o.warming = wait > 0 && (h.offer == nil || h.offer.warming)
	o.began, o.closed, o.warmUntil = now, now, now.Add(wait)
	if h.offer = o; o.warming && !o.final {
		h.propose(h.membership.reader.view.bucket(o.to), o.ranges)
	}
	h.assign()
}

func (h *handover) startBackOff(message string, ranges hashrange.Set) {
	h.backOff = min(max(2*h.backOff, 2*h.Timing.LeaseDuration), 32*h.Timing.LeaseDuration)
	h.backOffUntil = h.Clock.Now().Add(h.backOff)
	h.Log.Error(message, "ranges", ranges.String(), "backOff", h.backOff, "cause", h.progress.Obstacle)
}

// announced reports whether v shows that this replica is leaving. In an older view it could miss its heir.
func (h *handover) announced(v *view) bool {
	own := h.membership.own(v).report
	return own != nil && own.Leaving
}

// give writes the table for an offer that has drained.
func (h *handover) give(v *view) {
	m, o := h.membership, h.offer
	if o.park || o.final && !h.announced(v) {
		return
	}
	ranges := o.ranges.Intersect(h.rows())
	var takers []balance.Member
	if !ranges.Empty() && !m.identity.releasing {
		var done bool
		if takers, done = m.takers(v, func(b *bucket) bool { return b != m.own(v) && o.isFor(b) }); !done {
			return
		}
	}

	switch {
	case len(takers) > 0:
		next, rest := v.table, ranges
		for _, part := range o.parts {
			if slices.ContainsFunc(takers, func(t balance.Member) bool { return t.Bucket == part.To }) {
				for _, r := range table.Ranges(part.Ranges).Intersect(rest) {
					next, rest = next.Assign(r, part.To), rest.Minus(hashrange.Set{r})
				}
			}
		}
		next = balance.Spread(next, rest, h.points(rest), takers)
		o.writtenOver = v.tableLease.ResourceVersion
		h.table.write(v, next, func() {
			h.Log.Info("Gave rows away", "ranges", ranges.String(), "to", v.holders(next, ranges), "reason", o.reason, "epoch", v.table.Epoch+1)
		})
	case o.final:
		// The last replica leaves its rows as they are, for the next start.
		m.identity.giveUp()
	case o.writtenOver == v.tableLease.ResourceVersion:
		// The last write may yet arrive. Only a newer table rules that out.
		h.table.write(v, v.table, func() {})
	default:
		h.Log.Info("Keeping rows, because their receiver is gone", "ranges", ranges.String())
		h.offer, h.pending = nil, false
	}
}
