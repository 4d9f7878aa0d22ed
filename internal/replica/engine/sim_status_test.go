// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/table"
)

// The scenarios in this file hold what replicas say to what they do, at default timings.

// says reports whether p counts rows of the pod as waiting for that cause.
func (p *process) says(pod string, cause gaps.Cause) bool {
	return p.coordinator.Status().Waiting[protocol.Wait{Pod: pod, Cause: cause}] > 0
}

// runUnalarmed runs for d, and fails if a replica counts a row as unowned.
func (w *world) runUnalarmed(d time.Duration, procs ...*process) {
	for end := w.now + d; w.now < end; w.runFor(time.Second / 4) {
		for _, p := range procs {
			if s := p.coordinator.Status(); s.Unowned > 0 || s.CutOff {
				w.failf("a false alarm: %s says %+v", p.name, s)
			}
		}
	}
}

// wantEvents fails unless the Events about p that have the reason number n.
func (w *world) wantEvents(p *process, reason string, n int) {
	got := slices.DeleteFunc(slices.Clone(w.announced), func(e protocol.Event) bool { return e.Pod != p.pod || e.PodUID != p.podUID || e.Reason != reason })
	if len(got) != n {
		w.failf("the Events are %v, want %d of %s", got, n, reason)
	}
}

// twoMissed allows for a clock that is slow.
const twoMissed = 21500 * time.Millisecond

var statusScenarios = map[string]func(*world){
	"DeathShowsAfterTwoMissedRenewals": func(w *world) {
		procs := w.settled(3)
		w.runUnalarmed(w.between(0, time.Minute), procs...)
		procs[0].kill()
		w.runFor(twoMissed)
		w.runUntil("owned", time.Minute, func() bool {
			for _, p := range w.procs {
				if w.held(procs[0]) && !p.says(procs[0].pod, gaps.NotRenewing) {
					w.failf("unsaid: %s says %+v", p.name, p.coordinator.Status())
				}
			}
			return w.owned()
		})
		w.runFor(time.Second)
		w.runUnalarmed(time.Minute, w.procs...)
		w.wantEvents(procs[0], protocol.ReasonFenced, 1)
	},
	"NewcomerSeesAnOldDeathAtOnce": func(w *world) {
		dead := w.settled(1)[0]
		dead.kill()
		w.runFor(time.Minute)
		p := w.start()
		w.runUntil("it says so", time.Second, func() bool { return p.says(dead.pod, gaps.NotRenewing) })
	},
	"SlowServerRaisesNoAlarm": func(w *world) {
		procs := w.settled(3)
		w.setClimate(climate{least: time.Second, most: 3 * time.Second})
		w.runUnalarmed(10*time.Minute, procs...)
	},
	"HandoverRaisesNoAlarm": func(w *world) {
		first := w.settled(1)[0]
		second := w.start()
		w.runFor(time.Second)
		w.runUnalarmed(time.Minute, first, second)
		w.wantEvents(second, protocol.ReasonHandover, 1)
		first.terminate()
		w.runUnalarmed(time.Minute, second)
		w.wantEvents(second, protocol.ReasonHandover, 2)
	},
	"OutageShowsOnceAdmissionHasEnded": func(w *world) {
		procs := w.settled(2)
		w.down = true
		w.run(2*time.Minute, func() bool {
			for _, p := range procs {
				if s := p.coordinator.Status(); s.CutOff != p.engine.Admitted().Empty() || s.CutOff != (s.Unowned > 0) {
					w.failf("unsaid: %s admits %v, and says %+v", p.name, p.engine.Admitted(), s)
				}
			}
			return false
		})
	},
	"StockAtWorkIsNoAlarm": func(w *world) {
		stock, p := w.startStock(), w.start()
		w.runFor(time.Second)
		w.runUnalarmed(5*time.Minute, p)
		stock.stop(w.rng.IntN(2) == 0)
		w.runFor(twoMissed + defaultTiming.RetryPeriod)
		if w.owned() || !p.says(p.pod, gaps.AfterStock) {
			w.failf("unsaid: %+v", p.coordinator.Status())
		}
		w.runUntil("owned", 3*time.Minute, w.owned)
		w.runFor(time.Second)
		w.runUnalarmed(time.Minute, p)
	},
	"GuardsThatCannotBeRenewedShow": func(w *world) {
		p := w.settled(1)[0]
		p.fault = func(r request) fate { return fate{lost: r.role == table.RoleGuard, failed: r.role == table.RoleGuard} }
		w.runUntil("it stops", 4*time.Minute, func() bool { return !w.owned() })
		w.runUntil("it says so", time.Second, func() bool { return p.says(p.pod, gaps.Guards) })
	},
}

// held reports whether p's bucket has yet to be fenced.
func (w *world) held(p *process) bool {
	return slices.ContainsFunc(w.leases(table.RoleBucket), func(l coordinationv1.Lease) bool { return table.Holder(&l) == p.pod })
}

func TestStatus(t *testing.T) {
	for name, script := range statusScenarios {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 6, func(w *world) {
				w.timing = defaultTiming
				script(w)
			})
		})
	}
}
