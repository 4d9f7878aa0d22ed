// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// guards are the Leases of stock's election, which knows no others. Sharded replicas hold them
// under one identity, so that the two kinds never reconcile side by side during a rollout or a rollback.
type guards struct {
	holder string
	all    []*guard
	// period is how old this replica lets a guard get.
	period time.Duration
	// announced is set once the current wait for stock has been logged.
	announced bool

	// ordinals is set until no stock pod can be left under ordinal election. awaited are those that it has said it waits for.
	ordinals bool
	awaited  []string
}

func newGuards(cfg *Config) guards {
	gs := guards{holder: cfg.Component.GuardHolder()}
	_, _, gs.ordinals = splitOrdinal(cfg.Ordinals.Pod)
	for _, name := range cfg.Guards {
		gs.all = append(gs.all, &guard{name: name})
	}
	return gs
}

func (gs *guards) ours(g *guard) bool {
	return g.heldBy(gs.holder)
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

func (m *Machine) learnGuards() {
	v := m.view
	for _, g := range m.guards.all {
		// While this replica has no bucket, a leaver may be about to release the
		// guard. Only a write that comes after the join rules that out.
		joined := m.identity.phase != unborn
		switch {
		case v.number <= g.written:
		case v.guards[g.name] == nil && joined && m.guards.ours(g) && !g.settling() && !m.reached(g.validUntil()):
			g.deleted = true
			g.read = v.began
		default:
			g.note(v.guards[g.name], v.began, m.now)
		}
		if !joined {
			g.read = time.Time{}
			g.renewedAfter = time.Time{}
		}
	}
}

// waitingForStock reports whether a stock replica holds a guard, could take one, or may still be reconciling.
func (m *Machine) waitingForStock() bool {
	return m.guards.ordinals || slices.ContainsFunc(m.guards.all, func(g *guard) bool { return !m.guards.ours(g) || g.settling() })
}

func (m *Machine) stockAtWork() bool {
	return m.guards.ordinals || slices.ContainsFunc(m.guards.all, m.stockHolds)
}

func (m *Machine) stockHolds(g *guard) bool {
	return !g.heldBy("") && !m.guards.ours(g) && !m.reached(g.expiry())
}

// guardsResolved reports whether the guards are known to be held, or only stock stands in the way.
func (m *Machine) guardsResolved() bool {
	return m.stockAtWork() || !slices.ContainsFunc(m.guards.all, func(g *guard) bool { return !m.guards.ours(g) || g.renewedAfter.IsZero() })
}

func (m *Machine) guardsLapsed() bool {
	return slices.ContainsFunc(m.guards.all, func(g *guard) bool { return m.reached(g.validUntil()) })
}

// keepGuards takes and renews them.
func (m *Machine) keepGuards() {
	gs := &m.guards
	if m.awaitOrdinals() {
		return
	}
	i := slices.IndexFunc(gs.all, func(g *guard) bool { return m.stockHolds(g) || g.settling() })
	if i >= 0 && !gs.announced {
		m.cfg.Log.Info("Admitting nothing until stock replicas have stopped, and for one lease duration more",
			"lease", gs.all[i].name, "holder", table.Holder(gs.all[i].lease))
	}
	gs.announced = i >= 0 || gs.announced && m.waitingForStock()
	// Holding some would stop those controllers on both sides until the rollout ends.
	if m.stockAtWork() {
		return
	}
	// The others date a renewal by their list before it. So the steward renews a little more often
	// than they list, and they step in when two lists have shown none.
	gs.period = m.cfg.Timing.period() * 5 / 2
	if m.isSteward() {
		gs.period = m.cfg.Timing.period() * 9 / 10
	}
	for _, g := range gs.all {
		settled := g.settling() && m.reached(g.settlingSince.Add(m.cfg.Timing.LeaseDuration))
		intact := gs.ours(g) && !g.deleted && g.lease.Labels[table.ComponentLabel] == string(m.cfg.Component)
		if (!intact || settled || m.reached(g.renewedAfter.Add(gs.period))) && m.mayWrite(g.name) {
			m.writeGuard(g, g.held(&m.cfg, m.now, settled))
		}
	}
}

// releaseGuards lets stock replicas in, if the view shows that no sharded one can be
// reconciling. It reports whether nothing is left to do.
func (m *Machine) releaseGuards() (done bool) {
	v := m.view
	if !v.hasTable() || slices.ContainsFunc(v.buckets, (*bucket).held) || len(m.orphans.absent) > 0 {
		return true
	}
	for _, g := range m.guards.all {
		// Only the version in the view may be released: a newcomer writes each guard before it relies on it.
		if m.guards.ours(g) && g.lease == v.guards[g.name] && m.mayWrite(g.name) {
			m.writeGuard(g, g.released(m.now))
		}
	}
	return !slices.ContainsFunc(m.guards.all, m.guards.ours)
}

func (m *Machine) writeGuard(g *guard, l *coordinationv1.Lease) {
	verb, began, base := Update, m.now, g.lease
	if l.ResourceVersion == "" {
		verb = Create
	}
	m.write(verb, l, "writing stock's", func(written *coordinationv1.Lease) {
		// The reply tells all that a list would, and guards are many.
		delete(m.writes, g.name)
		// A view may have shown this version already, or a later one.
		if g.lease == base || g.lease != nil && base != nil && sameVersion(g.lease, base) {
			g.read = began
			g.written = m.lists.begun
			g.note(written, began, m.now)
		}
	})
}
