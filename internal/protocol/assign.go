// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"errors"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

var (
	errReassigned = errors.New("knshard: the key's row is no longer this replica's")
	errFenced     = errors.New("knshard: the bucket Lease was fenced or deleted")
	errStock      = errors.New("knshard: a stock replica may be reconciling")
	errGuards     = errors.New("knshard: the Leases that keep stock replicas out were not renewed in time")
	errStopped    = errors.New("knshard: the replica has stopped")
)

// holding is what the replica has been told to cache and admit, and how far it has come.
type holding struct {
	assignment Assignment
	progress   Progress
	// dropped, if set, is why the next assignment must have nothing.
	dropped error
	// withheld are ranges that a table which went backwards may have taken from
	// a live replica. They are left alone until withheldUntil.
	withheld      hashrange.Set
	withheldUntil time.Time
	// pendingSince is set while a row is unsynced or stale. pendingFrom is that time by the contact clock.
	pendingSince time.Time
	pendingFrom  time.Duration
	// syncedEpoch is the latest at which all rows were synced.
	syncedEpoch uint64
}

// learnRows is where a replica finds that it has gained or lost rows. old is the view before
// this one, and before were its rows there. ended says that its bucket is no more.
func (m *Machine) learnRows(old *view, before hashrange.Set, ended bool) {
	h, v := &m.holding, m.view
	switch {
	case old == nil:
		return
	case ended:
		h.dropped = errFenced
	case v.tableUID() != old.tableUID():
		// Even rows that both tables give to this replica may have been another's in between.
		h.dropped = errReassigned
		if !before.Empty() {
			m.cfg.Log.Warn("The table is gone; cancelling reconciles and dropping every row")
		}
	case v.table.Epoch <= old.table.Epoch && !slices.Equal(v.table.Rows, old.table.Rows):
		m.cfg.Log.Warn("The table was restored or edited; rows gained by that wait for one lease duration", "epoch", v.table.Epoch, "was", old.table.Epoch)
		h.withheld = h.withheld.Union(hashrange.All().Minus(before))
		h.withheldUntil = m.now.Add(m.cfg.Timing.LeaseDuration)
	}
	if h.dropped != nil {
		before = nil
		if m.move != nil && m.move.reason != leaving {
			m.move = nil
		}
	}

	if gained := m.rows().Minus(before); !gained.Empty() {
		m.announceGain(gained, old)
		m.out.Gained = gained
		m.out.Inherited = old.loadOf(gained)
		m.room.expect(gained, m.out.Inherited)
	}
	lost := before.Minus(m.rows())
	if m.move != nil {
		lost = lost.Minus(m.move.ranges)
	}
	if !lost.Empty() {
		m.cfg.Log.Info("The table no longer gives rows to this replica", "ranges", lost.String(), "epoch", v.table.Epoch)
	}
}

// assign works out the Assignment. Nothing else makes one that admits a key.
func (m *Machine) assign() {
	h := &m.holding
	if m.reached(h.withheldUntil) {
		h.withheld = nil
	}
	a := Assignment{Cause: h.dropped}
	if h.dropped == nil {
		a = m.allowed()
	}
	m.again = m.again || h.dropped != nil || !a.SameRanges(h.assignment)
	h.dropped = nil
	h.assignment = a
}

func (m *Machine) allowed() Assignment {
	h, mv := &m.holding, m.move
	a := Assignment{Urgent: m.taking.urgent, Until: m.guards.limit(m.identity.until), Cause: errReassigned}
	if a.Until.Before(m.identity.until) {
		a.Lapse = errGuards
	}
	if m.view != nil {
		a.NamespaceKeys = m.view.table.NamespaceKeys
	}
	cached := h.assignment.Cache.Union(h.assignment.Warm)
	own := m.rows().Union(m.taking.arriving).Minus(h.withheld).Minus(m.room.parked)
	if m.leaving() {
		own = own.Intersect(cached)
	}

	a.Cache = own
	switch {
	case m.waitingForStock():
		a.Cache = nil
		a.Cause = errStock
	case mv != nil && mv.phase == written:
		// Should they come back, another replica may have had them meanwhile.
		a.Cache = own.Minus(mv.ranges)
	}
	a.Admit = a.Cache.Intersect(m.rows())
	if mv.isClosed() {
		a.Admit = a.Admit.Minus(mv.ranges)
	}
	if mv.isClosed() && mv.reason == dividing && !m.waitingForStock() {
		a.Staying = mv.ranges.Intersect(own).Intersect(m.rows())
	}
	// Free rows are this replica's after one write, and a read that begins then needs no proof.
	offered := m.taking.accepted.Minus(m.orphans.free.Minus(cached)).Minus(m.room.parked)
	a.Warm = own.Union(offered).Minus(a.Cache)
	if !m.waitingForStock() && m.unread().Empty() {
		a.Expected = m.taking.fromOwners.Intersect(offered)
	}
	return a
}

func (m *Machine) followProgress() {
	h := &m.holding
	before := h.progress
	h.progress = m.replica.Progress()
	if h.pendingSince.IsZero() {
		h.pendingSince = m.now
		h.pendingFrom = m.contact.at(m.now)
	}
	if gained := h.progress.Synced.Minus(before.Synced); !gained.Empty() {
		took := m.now.Sub(h.pendingSince)
		m.cfg.Log.Info("Synced rows; admitting their keys", "ranges", gained.String(), "took", took)
		m.cfg.Recorder.Synced(took)
		m.taking.backOff = 0
	}
	if read := h.progress.Warm.Minus(before.Warm).Intersect(m.taking.accepted); !read.Empty() {
		m.cfg.Log.Info("Read offered rows", "ranges", read.String(), "took", m.now.Sub(m.taking.since))
	}
	if h.assignment.Cache.Equal(m.working()) {
		h.pendingSince = time.Time{}
	}
	if !h.progress.Synced.Equal(before.Synced) || !h.progress.Warm.Equal(before.Warm) {
		m.room.reviewAt = time.Time{} // The report that says so must have the room that is left.
	}
	if m.view != nil && m.readRows().Equal(m.rows()) {
		h.syncedEpoch = m.view.table.Epoch
	}
}

// working returns the ranges whose caches can be relied on.
func (m *Machine) working() hashrange.Set {
	if len(m.holding.progress.Stale) > 0 {
		return nil
	}
	return m.holding.progress.Synced
}

// readRows returns the rows that are in the caches, even if they wait for stock or are being written away.
func (m *Machine) readRows() hashrange.Set {
	p := &m.holding.progress
	return p.Synced.Union(p.Warm).Intersect(m.rows())
}
