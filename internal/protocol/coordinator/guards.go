// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// guards holds the Leases of stock knative's election, which knows no others.
// Sharded replicas hold them under one identity, so that the two kinds never
// reconcile side by side during a rollout or a rollback.
type guards struct {
	*loop
	membership *membership
	ordinals   *ordinals
	holder     string
	all        []*guard
	// announced is set once the current wait for stock has been logged.
	announced bool
}

func newGuards(l *loop, m *membership) *guards {
	gs := &guards{loop: l, membership: m, ordinals: newOrdinals(l, m), holder: l.Component.GuardHolder()}
	for _, name := range l.Guards {
		gs.all = append(gs.all, &guard{name: name})
	}
	return gs
}

func (gs *guards) learn(v *view) {
	joined := gs.membership.own(v) != nil
	for _, g := range gs.all {
		if v.number > g.written {
			g.note(v.guards[g.name], v.began, gs.Clock.Now())
		}
		// While this replica has no bucket, a leaver may be about to release the
		// guard. Only a write that comes after the join rules that out.
		if !joined {
			g.read, g.renewedAfter = time.Time{}, time.Time{}
		}
	}
}

// waiting reports whether a stock replica holds a guard, could take one, or may still be reconciling.
func (gs *guards) waiting() bool {
	return !gs.ordinals.cleared || slices.ContainsFunc(gs.all, func(g *guard) bool { return !g.heldBy(gs.holder) || g.settling() })
}

// limit shortens until to the time at which a stock replica could take a guard.
func (gs *guards) limit(until time.Time) time.Time {
	for _, g := range gs.all {
		if t := g.validUntil(); t.Before(until) {
			until = t
		}
	}
	return until
}

// resolved reports whether the guards are known to be held, or only stock stands in the way.
func (gs *guards) resolved() bool {
	return !gs.ordinals.cleared || slices.ContainsFunc(gs.all, gs.stockHolds) ||
		!slices.ContainsFunc(gs.all, func(g *guard) bool { return !g.heldBy(gs.holder) || g.renewedAfter.IsZero() })
}

func (gs *guards) stockHolds(g *guard) bool {
	return g.lease != nil && !g.heldBy("") && !g.heldBy(gs.holder) && !gs.reached(g.changed.Add(table.Duration(g.lease)))
}

// keep takes and renews the guards.
func (gs *guards) keep(v *view) {
	if gs.ordinals.wait(v, slices.ContainsFunc(gs.all, func(g *guard) bool { return g.heldBy(gs.holder) || drainedAndReleased(g.lease) })) {
		return
	}
	i := slices.IndexFunc(gs.all, func(g *guard) bool { return gs.stockHolds(g) || g.settling() })
	if i >= 0 && !gs.announced {
		gs.Log.Info("Admitting nothing until stock replicas have stopped, and for one lease duration more",
			"lease", gs.all[i].name, "holder", table.Holder(gs.all[i].lease))
	}
	gs.announced = i >= 0 || gs.announced && gs.waiting()
	// Holding some would stop those controllers on both sides until the rollout ends.
	if slices.ContainsFunc(gs.all, gs.stockHolds) {
		return
	}
	// The others step in if the first replica falls behind.
	period := gs.Timing.LeaseDuration
	if !gs.membership.isFirst(v) {
		period += period / 2
	}
	gs.writeEach(func(g *guard) *coordinationv1.Lease {
		settled := g.settling() && gs.reached(g.settlingSince.Add(gs.Timing.LeaseDuration))
		labelled := g.lease != nil && g.lease.Labels[table.ComponentLabel] == string(gs.Component)
		if g.heldBy(gs.holder) && labelled && !settled && gs.Clock.Now().Sub(g.renewedAfter) < period {
			return nil
		}
		return g.held(&gs.Config, settled)
	})
}

// release lets stock replicas in, if v shows that no sharded one can be
// reconciling. It reports whether nothing is left to do.
func (gs *guards) release(v *view) (done bool) {
	if !v.hasTable() || slices.ContainsFunc(v.buckets, (*bucket).held) {
		return true
	}
	for uid := range v.shares {
		if v.bucket(uid) == nil && (uid != table.Nobody || !v.firstInstall(gs.membership.firstTable)) {
			return true
		}
	}
	// Only the version in v may be released: a newcomer writes each guard before it relies on it.
	gs.writeEach(func(g *guard) *coordinationv1.Lease {
		if !g.heldBy(gs.holder) || g.lease != v.guards[g.name] {
			return nil
		}
		return g.released(gs.Clock.Now())
	})
	return !slices.ContainsFunc(gs.all, func(g *guard) bool { return g.heldBy(gs.holder) })
}

// writeEach writes what next returns for a guard, unless that is nil. It makes
// several writes at a time, so that any number take about eight round trips.
func (gs *guards) writeEach(next func(*guard) *coordinationv1.Lease) {
	reader, room := gs.membership.reader, max(16, len(gs.all)/8)
	for _, g := range gs.all {
		if !reader.free(&g.write) && !g.write.overdue.IsZero() {
			room--
		}
	}
	for _, g := range gs.all {
		if room <= 0 || !reader.free(&g.write) {
			continue
		}
		if l := next(g); l != nil {
			room--
			gs.send(g, l)
		}
	}
}

func (gs *guards) send(g *guard, l *coordinationv1.Lease) {
	reader, began, base := gs.membership.reader, gs.Clock.Now(), g.lease
	request := gs.Chores.Update
	if base == nil {
		request = gs.Chores.Create
	}
	failed := reader.begin(&g.write, "writing stock's Lease "+g.name, nil)
	request(l, func(l *coordinationv1.Lease, err error) {
		if err != nil {
			failed(nil, err)
			return
		}
		gs.do(func() {
			g.write.overdue = time.Time{}
			// A view may have shown this version already, or a later one.
			if g.lease == base || g.lease != nil && base != nil && sameVersion(g.lease, base) {
				g.read, g.written = began, reader.begun
				g.note(l, began, gs.Clock.Now())
			}
		})
	})
}
