// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/table"
)

// The scenarios in this file have faults that never end. Keys must get owners all the same.

var defaultTiming = protocol.Timing{LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second, DrainLimit: 20 * time.Second}

// climate is how every link behaves. Each request is delayed, and some fail or hang.
type climate struct {
	least, most   time.Duration
	failed, hangs float64
}

func (w *world) setClimate(c climate) {
	w.weather = func(request) fate {
		f, roll := fate{there: w.between(c.least, c.most)}, w.rng.Float64()
		f.lost, f.failed = roll < c.failed+c.hangs, roll < c.failed
		return f
	}
	for _, p := range w.procs {
		p.fault = w.weather
	}
}

func (w *world) setGuards(n int) {
	w.guards = nil
	for i := range n {
		w.guards = append(w.guards, fmt.Sprintf("sim.queue%d.%02d-of-10", i/10, i%10))
	}
}

// runOwned runs for d, and fails if a key is with no replica for longer than limit. That allows for the death
// of its owner and of one heir. Each further heir that dies costs a takeover more, as a new leader does under stock.
func (w *world) runOwned(d, limit time.Duration) {
	for end := w.now + d; w.now < end; {
		w.runFor(min(end-w.now, time.Second))
		for i, last := range w.history {
			if w.now-last.at > limit/2*time.Duration(max(last.deaths, 2)) {
				w.failf("no owner: point %d has had none for %v, through %d deaths", i, w.now-last.at, last.deaths)
			}
		}
	}
}

// neverPauses runs for d, and fails if anyone is demoted.
func (w *world) neverPauses(d time.Duration) {
	for _, p := range w.procs {
		p.demotions = 0
	}
	w.run(d, func() bool {
		if i := slices.IndexFunc(w.procs, func(p *process) bool { return p.demotions > 0 }); i >= 0 {
			w.failf("a pause: %s was demoted", w.procs[i].name)
		}
		return false
	})
}

func (w *world) startPod(name string) *process {
	return w.start(func(c *coordinator.Config) { c.Pod = name })
}

var endlessFaults = map[string]func(*world){
	"LatencyPausesNobodyWhateverTheGuards": func(w *world) {
		w.timing = defaultTiming
		w.setGuards([]int{30, 100, 300}[w.rng.IntN(3)])
		w.settled(3)
		w.setClimate(climate{least: time.Second, most: 3 * time.Second})
		w.neverPauses(5 * time.Minute)
	},
	"ScatteredErrorsPauseNobody": func(w *world) {
		w.timing = defaultTiming
		w.setGuards(30)
		w.settled(3)
		w.setClimate(climate{failed: 0.2})
		w.neverPauses(10 * time.Minute)
	},
	"AnyOneRequestMayHang": func(w *world) {
		p := w.settled(2)
		for _, r := range []request{{"update", table.RoleBucket}, {verb: "list"}, {"update", table.RoleGuard}} {
			p[0].park(r, false)()
			w.neverPauses(3 * L)
		}
		// A handover goes through, too.
		p[0].park(request{"update", table.RoleTable}, false)
		p[0].terminate()
		w.recovers(drain + L/4)
	},
	"TimingsNearTheirLimitsPauseNobody": func(w *world) {
		s := [][3]int{{60, 59, 45}, {15, 14, 11}, {100, 90, 20}}[w.rng.IntN(3)]
		d := func(i int) time.Duration { return time.Duration(s[i]) * time.Second }
		w.timing = protocol.Timing{LeaseDuration: d(0), RenewDeadline: d(1), RetryPeriod: d(2), DrainLimit: time.Second}
		w.wantLog(w.settled(2)[0], "Shortening renew-deadline", 1)
		w.neverPauses(10 * w.timing.LeaseDuration)
	},
	"ErrorsDoNotPutOffATakeover": func(w *world) {
		p := w.settled(3)
		w.setClimate(climate{failed: 0.2})
		p[0].kill()
		w.recovers(3 * L)
	},
	"JoinAndStopOnAThrottledServer": func(w *world) {
		w.timing = defaultTiming
		w.setGuards(30)
		p := w.settled(2)
		w.setClimate(climate{least: time.Second, most: 3 * time.Second, failed: 0.3})
		w.start()
		w.runUntil("level", 5*time.Minute, w.level)
		p[0].terminate()
		w.runUntil("it has exited", 28*time.Second, func() bool { return p[0].dead })
	},
	"LeaverGivesNothingToADeadReplica": func(w *world) {
		w.timing = defaultTiming
		p := w.settled(3)
		share := p[1].engine.Admitted()
		p[0].kill()
		w.runFor(5 * time.Second)
		p[1].terminate()
		w.runUntil("the live replica has its rows", drain+2*time.Second, func() bool { return p[2].engine.Admitted().Covers(share) })
	},
	"DeadReplicaInheritsNothingFromAnother": func(w *world) {
		w.timing = defaultTiming
		p := w.settled(3)
		share, second := p[0].engine.Admitted(), w.between(35*time.Second, 48*time.Second)
		p[0].kill()
		w.runFor(second)
		p[1].kill()
		// The slowest clock takes a twentieth longer.
		w.runUntil("the live replica has the first one's rows", time.Minute*21/20+2*time.Second-second, func() bool {
			return p[2].engine.Admitted().Covers(share)
		})
	},
	"DeadNewcomerCostsNoPause": func(w *world) {
		w.timing = defaultTiming
		w.settled(2)
		newcomer := w.start()
		w.runFor(8 * time.Second)
		newcomer.kill()
		w.neverPauses(3 * time.Minute)
	},
	"CrashLoopCostsNoPause": func(w *world) {
		w.settled(2)
		w.startPod("looper").after(L/4, func() { w.procs[2].kill() })
		w.runFor(L / 2)
		// Each life is longer than a newcomer's wait for its share.
		for range 10 {
			looper := w.startPod("looper")
			w.neverPauses(L * 8 / 10)
			looper.kill()
			w.neverPauses(L / 4)
		}
	},
	"ArrivalsDoNotPutOffAFairShare": func(w *world) {
		w.settled(1)
		joiner := w.start()
		for began := w.now; joiner.engine.Admitted().Empty(); {
			passing := w.start()
			w.runFor(L / 4)
			if passing.kill(); w.now-began > 3*L {
				w.failf("the newcomer still has nothing")
			}
		}
	},
	"StaleCacheGivesItsRowsBack": func(w *world) {
		p := w.settled(2)
		p[0].failWatch(true)
		w.recovers(L*11/10 + drain)
		w.wantLog(p[0], "A cache is stale", 1)
		w.neverPauses(10 * L)
	},
	"RowsStayPutWhenEveryCacheIsStale": func(w *world) {
		w.settled(3)
		before := w.table().Epoch
		for _, p := range w.procs {
			p.failWatch(true)
		}
		if w.runFor(5 * L); w.table().Epoch != before || w.procs[0].coordinator.Status().Unowned == 0 {
			w.failf("rows were handed round, or none counts as unowned")
		}
		for _, p := range w.procs {
			p.failWatch(false)
			w.runFor(L / 3)
		}
		if !w.owned() || w.table().Epoch != before {
			w.failf("the first to recover was given the others' rows")
		}
	},
	"ShortLeaseOutlastsTheWaitThatAServerAsksFor": func(w *world) {
		w.timing = protocol.Timing{LeaseDuration: 4 * time.Second, RenewDeadline: 3 * time.Second, RetryPeriod: time.Second, DrainLimit: 2 * time.Second}
		p := w.settled(2)
		before := w.table().Epoch
		p[0].failWatch(true)
		if w.runFor(9 * time.Second); w.table().Epoch != before {
			w.failf("rows moved before the cache could retry")
		}
		w.recovers(w.timing.LeaseDuration + w.timing.DrainLimit)
	},
	"DeadReplicaExpiresAfterARestore": func(w *world) {
		p := w.settled(3)
		restore := w.store.BackUp()
		w.runFor(5 * L)
		p[0].kill()
		restore()
		w.recovers(2*L + 4*time.Second)
	},
	"RestoredTableMovesNoRowAtOnce": func(w *world) {
		w.settled(1)
		second := w.start()
		w.runFor(time.Second)
		restore := w.store.BackUp()
		w.runUntil("level", 2*L, w.level)
		second.cutOff()
		restore()
		w.runFor(L)
		second.fault = nil
		w.runUntil("level", 4*L, w.level)
	},
}

func TestEndlessFault(t *testing.T) {
	for name, scenario := range endlessFaults {
		t.Run(name, func(t *testing.T) { forSeeds(t, 6, scenario) })
	}
}

func TestRandomFaultsThatNeverEnd(t *testing.T) {
	forSeeds(t, *seeds/10, func(w *world) {
		w.setSize([]int64{small, large}[w.rng.IntN(2)])
		w.settled(3)
		w.setClimate(climate{most: w.between(0, L/20), failed: w.rng.Float64() / 5, hangs: w.rng.Float64() / 20})
		w.replaceReplicas(5 * L)
	})
}

// replaceReplicas kills or stops one after another. limit is runOwned's.
func (w *world) replaceReplicas(limit time.Duration) {
	lease := w.timing.LeaseDuration
	for range 6 {
		victim := w.procs[w.rng.IntN(len(w.procs))]
		w.start()
		w.runOwned(w.between(0, lease), limit)
		[]func(){victim.kill, victim.terminate}[w.rng.IntN(2)]()
		w.runOwned(w.between(lease, 2*lease), limit)
	}
}
