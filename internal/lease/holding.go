// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/hashrange"
)

// holding is how far the replica's rows have come, from the table to the gate.
type holding struct {
	table types.UID
	epoch uint64
	// rows are the replica's by the table, and valid until the given time.
	rows  hashrange.Set
	until time.Time
	// cached are the rows that the caches were told to hold; synced, those that they do.
	cached, synced hashrange.Set
	syncedEpoch    uint64
	// pendingSince is when the caches began on what is not yet synced.
	pendingSince time.Time
	syncErr      error

	backOff      time.Duration
	backOffUntil time.Time
}

var (
	errReassigned = errors.New("knshard: the key's row is no longer this replica's")
	errStock      = errors.New("knshard: a stock replica may be reconciling")
)

// follow brings the caches and the gate in line with the table in v.
func (r *Replica) follow(v *view) {
	h := &r.holding
	var uid types.UID
	if v.hasTable() {
		uid = v.tableLease.UID
	}
	if uid != h.table {
		// Even rows that both tables give to this replica may have been another's in between.
		if !h.rows.Empty() {
			r.Log.Warn("The table is gone; cancelling reconciles and dropping every row")
		}
		r.dropAll(errReassigned)
	}
	rows := v.shares[r.identity.uid()]
	if gained := rows.Minus(h.rows); !gained.Empty() {
		r.Log.Infow("Gained rows; reading them", "ranges", gained.String(), "epoch", v.table.Epoch)
	}
	if lost := h.rows.Minus(rows); !lost.Empty() {
		r.Log.Infow("The table no longer gives rows to this replica", "ranges", lost.String(), "epoch", v.table.Epoch)
	}
	h.table, h.epoch = uid, v.table.Epoch
	h.until = r.validUntil()
	if until, bounded := r.guards.validUntil(); bounded && until.Before(h.until) {
		h.until = until
	}
	r.setRows(rows, errReassigned)
	r.publishStatus(v)
}

func (r *Replica) dropAll(cause error) {
	r.setRows(nil, cause)
}

func (r *Replica) setRows(rows hashrange.Set, cause error) {
	h := &r.holding
	r.Gate.Cancel(h.rows.Minus(rows), cause)
	h.rows = rows
	if g := r.give; g != nil && !g.final {
		if g.ranges = g.ranges.Intersect(rows); g.ranges.Empty() {
			r.give = nil
		}
	}
	r.admit()
}

// admit opens the gate for the rows that are synced, and not on their way out.
func (r *Replica) admit() {
	h, g := &r.holding, r.give
	cached := h.rows
	switch {
	case r.guards.waiting:
		// What is read now could be out of date by the time that stock has finished.
		r.Gate.Cancel(hashrange.All(), errStock)
		cached = nil
	case g != nil && g.final:
		cached = cached.Intersect(h.cached)
	case g != nil && g.writtenOver != "":
		// Should they come back, another replica may have had them meanwhile.
		cached = cached.Minus(g.ranges)
	}
	r.hold(cached)

	open := h.synced
	if g != nil {
		open = open.Minus(g.ranges)
	}
	if opened := r.Gate.Open(open, h.until); !opened.Empty() {
		r.Listener.Admitted(opened)
	}
}

func (r *Replica) hold(cached hashrange.Set) {
	h := &r.holding
	lost := h.cached.Minus(cached)
	r.Gate.Close(lost)
	if !cached.Minus(h.cached).Empty() {
		h.pendingSince = r.Clock.Now()
	}
	if !cached.Equal(h.cached) {
		h.cached = cached
		r.Caches.Hold(cached)
	}
	if !lost.Empty() {
		r.Listener.Lost(lost)
	}

	before := h.synced
	h.synced, h.syncErr = r.Caches.Synced()
	if gained := h.synced.Minus(before); !gained.Empty() {
		took := r.Clock.Now().Sub(h.pendingSince)
		r.Log.Infow("Synced rows; admitting their keys", "ranges", gained.String(), "took", took)
		r.Listener.Filled(took)
		h.backOff = 0
	}
	if h.synced.Equal(h.rows) {
		h.syncedEpoch = h.epoch
	}
}

func (r *Replica) publishStatus(v *view) {
	s := &Status{Joined: r.Status().Joined || r.identity.published != nil, Rows: len(r.holding.rows)}
	if !v.hasTable() {
		s.Unowned = 1
	}
	for uid, share := range v.shares {
		if b := v.bucket(uid); b == nil || !b.fresh || r.guards.waiting {
			s.Unowned += len(share)
		}
	}
	r.status.Store(s)
}
