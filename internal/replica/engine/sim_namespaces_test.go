// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// The scenarios in this file are rollouts of a program whose controller's keys are Namespaces.

var clusterScoped = hashrange.Hash("")

func withNamespaceKeys(c *coordinator.Config) { c.NamespaceKeys = []string{"queue"} }

func (p *process) dividesNamespaces() bool { return len(p.engine.NamespaceKeys()) > 0 }

func (w *world) namespacesDivided() bool {
	return w.owned() && !slices.ContainsFunc(w.procs, func(p *process) bool { return !p.dividesNamespaces() })
}

// lastOfRollout returns the one replica that is not ready to divide, and another that has the cluster-scoped keys.
func (w *world) lastOfRollout() (last, owner *process) {
	last = w.start()
	w.runFor(L)
	w.start(withNamespaceKeys)
	w.start(withNamespaceKeys)
	last.terminate()
	last = w.start()
	for w.runFor(3 * L); last.engine.Admitted().Has(clusterScoped); w.runFor(3 * L) {
		last.terminate()
		last = w.start()
	}
	if len(w.table().NamespaceKeys) > 0 {
		w.failf("the keys were divided beside a replica that is not ready to")
	}
	return last, w.procs[slices.IndexFunc(w.procs, func(p *process) bool { return p.engine.Admitted().Has(clusterScoped) })]
}

var namespaceScenarios = map[string]func(*world){
	"FirstTableHasThem": func(w *world) {
		w.start(withNamespaceKeys)
		w.start(withNamespaceKeys)
		w.neverPauses(2 * L)
		if !w.namespacesDivided() {
			w.failf("the keys are not divided")
		}
	},
	"RunningReconcileEndsFirst": func(w *world) {
		last, owner := w.lastOfRollout()
		key := types.NamespacedName{Name: "tenant"}
		_, ticket := owner.subscription.Enter(context.Background(), key, clusterScoped)
		last.kill()
		w.runUntil("the drain has begun", 2*L, func() bool { return !owner.engine.Admitted().Has(clusterScoped) || owner.dividesNamespaces() })
		if w.runFor(drain / 2); len(w.table().NamespaceKeys) > 0 {
			w.failf("two owners: the keys were divided during a reconcile")
		}
		ticket.Leave(false)
		w.runUntil("the keys are divided", L, w.namespacesDivided)
		if _, ticket := owner.subscription.Enter(context.Background(), key, clusterScoped); ticket != nil {
			w.failf("two owners: a key that was placed before is admitted after")
		}
	},
	"LeaderStays": func(w *world) {
		last, owner := w.lastOfRollout()
		term := owner.engine.Campaign()
		last.terminate()
		w.runUntil("the keys are divided", L, w.namespacesDivided)
		if term.Begun.Err() == nil || term.Recalled.Err() != nil || term.Lost.Err() != nil {
			w.failf("the term has ended, or never began")
		}
	},
	"EveryReplicaIsPromotedAgain": func(w *world) {
		last, _ := w.lastOfRollout()
		w.neverPauses(time.Second)
		last.terminate()
		w.runUntil("the keys are divided", 2*L, w.namespacesDivided)
		if w.runFor(time.Second); slices.ContainsFunc(w.procs, func(p *process) bool { return p.demotions == 0 }) {
			w.failf("not told: a replica has not looked for its new keys")
		}
	},
	"LateWriteFindsThemClosed": func(w *world) {
		last, owner := w.lastOfRollout()
		last.terminate()
		w.runUntil("its rows have moved", L, func() bool { return len(w.table().Shares()) < 3 })
		arrive := owner.park(request{"update", table.RoleTable}, true)()
		owner.fault = func(r request) fate { return fate{lost: r.role == table.RoleTable, failed: r.role == table.RoleTable} }
		// There is nothing to divide any more.
		w.start()
		w.runFor(L / 4)
		owner.cutOff()
		arrive()
		w.runFor(L)
	},
	"FlakyRollout": func(w *world) {
		old := w.settled(3)
		w.setClimate(climate{most: w.between(0, L/20), failed: w.rng.Float64() / 5, hangs: w.rng.Float64() / 20})
		for _, p := range old {
			w.start(withNamespaceKeys)
			w.runFor(w.between(0, L))
			[]func(){p.kill, p.terminate}[w.rng.IntN(2)]()
			w.runFor(w.between(0, 2*L))
		}
		w.runUntil("the keys are divided", 10*L, w.namespacesDivided)
	},
}

func TestNamespaceKeys(t *testing.T) {
	for name, scenario := range namespaceScenarios {
		t.Run(name, func(t *testing.T) { forSeeds(t, *seeds/50, scenario) })
	}
}
