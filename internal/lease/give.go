// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// give is a handover in progress. While it exists its ranges are not admitted.
type give struct {
	ranges hashrange.Set
	reason string
	// to is the receiver, or empty to spread the ranges over the others.
	to types.UID
	// final is set when the replica is leaving. Its ranges are then all hashes.
	final bool

	began, cancelled time.Time
	drained          bool
	// writtenOver is the version of the table that the last write meant to replace.
	writtenOver string
}

var errDrainLimit = errors.New("knshard: the key is moving to another replica, and the drain limit has passed")

func (r *Replica) beginGive(g *give) {
	g.began = r.Clock.Now()
	r.give = g
	r.admit()
	r.drain()
}

func (r *Replica) beginLeaving() {
	if r.leaving.Load() && (r.give == nil || !r.give.final) {
		r.Log.Info("Leaving; draining before the handover")
		r.beginGive(&give{ranges: hashrange.All(), reason: "this replica is leaving", final: true})
	}
}

// drain waits for the running reconciles, up to the limit, and then cancels them.
func (r *Replica) drain() {
	g := r.give
	if g == nil || g.drained {
		return
	}
	if running := r.Gate.Running(g.ranges); len(running) > 0 {
		if !r.reached(g.began.Add(r.Timing.DrainLimit)) {
			return
		}
		if g.cancelled.IsZero() {
			r.Log.Warnw("The drain limit has passed; cancelling reconciles", "keys", running, "limit", r.Timing.DrainLimit)
			r.Gate.Cancel(g.ranges, errDrainLimit)
			g.cancelled = r.Clock.Now()
		}
		if !r.reached(g.cancelled.Add(cancelGrace)) {
			return
		}
		r.Log.Errorw("Reconciles ignore their cancelled context; handing over regardless", "keys", running)
	}
	g.drained = true
	r.Listener.Drained(r.Clock.Now().Sub(g.began))
}

// planGive starts a handover if rows cannot be synced, or if this replica has too much.
func (r *Replica) planGive(v *view) {
	if r.give != nil {
		return
	}
	h := &r.holding
	pending := h.cached.Minus(h.synced)
	if pending.Empty() {
		r.planMove(v)
		return
	}
	if h.syncErr == nil || !r.reached(h.pendingSince.Add(r.Timing.LeaseDuration)) || len(r.others(v.members((*bucket).able))) == 0 {
		return
	}
	h.backOff = min(max(2*h.backOff, 2*r.Timing.LeaseDuration), 32*r.Timing.LeaseDuration)
	h.backOffUntil = r.Clock.Now().Add(h.backOff)
	r.Log.Errorw("Cannot sync rows; giving them back", "ranges", pending.String(), "backOff", h.backOff, zap.Error(h.syncErr))
	r.beginGive(&give{ranges: pending, reason: "this replica cannot sync them"})
}

func (r *Replica) others(members []balance.Member) []balance.Member {
	return slices.DeleteFunc(members, func(m balance.Member) bool { return m.Bucket == r.identity.uid() })
}

// handOver writes the table once the drain has ended.
func (r *Replica) handOver(ctx context.Context, v *view) error {
	g := r.give
	if g == nil || !g.drained {
		return nil
	}
	ranges := g.ranges.Intersect(r.holding.rows)
	next, possible := r.without(v, ranges, g.to)
	switch {
	case possible:
	case g.final:
		// The last replica leaves its rows as they are, for the next start.
		v.outdated = true
		return r.release(ctx)
	case g.writtenOver != v.tableLease.ResourceVersion:
		r.Log.Infow("Keeping rows, because their receiver is gone", "ranges", ranges.String())
		r.give = nil
		r.admit()
		return nil
	default:
		// The last write may yet arrive. Only a newer table rules that out.
		_, err := r.writeTable(ctx, v, v.table)
		return err
	}

	g.writtenOver = v.tableLease.ResourceVersion
	written, err := r.writeTable(ctx, v, next)
	if !written {
		r.admit()
		return err
	}
	r.Log.Infow("Gave rows away", "ranges", ranges.String(), "to", v.holders(next, ranges), "reason", g.reason, "epoch", next.Epoch+1)
	r.setRows(r.holding.rows.Minus(ranges), errReassigned)
	return nil
}

// without returns the table with ranges in other hands, if there are any.
func (r *Replica) without(v *view, ranges hashrange.Set, to types.UID) (table.Table, bool) {
	takers := r.others(v.takers())
	if to != "" {
		takers = slices.DeleteFunc(takers, func(m balance.Member) bool { return m.Bucket != to })
	}
	if ranges.Empty() || len(takers) == 0 {
		return v.table, false
	}
	points, _ := r.Caches.Load(ranges)
	return balance.Spread(v.table, ranges, points, takers), true
}
