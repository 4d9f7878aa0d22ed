// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// drain is the longest that a simulated reconcile takes.
const drain = L / 5

func (w *world) wantLog(p *process, text string, times int) {
	if n := len(p.warned(text)); n != times {
		w.failf("%s logged %q %d times, want %d", p.name, text, n, times)
	}
}

func (w *world) recovers(limit time.Duration) {
	w.runUntil("a hash has no owner", L, func() bool { return !w.owned() })
	w.runUntil("every hash has an owner", limit, w.owned)
}

var behaviours = map[string]func(*world){
	"SuccessorStartsAtOnceAfterSIGTERM": func(w *world) {
		w.settled(3)[0].terminate()
		w.recovers(drain + time.Second/2)
	},
	"KilledReplicaIsReplacedAfterOneLeaseDuration": func(w *world) {
		w.settled(4)[0].kill()
		w.recovers(L + time.Second)
		if !w.level() {
			w.failf("its published load was not spread evenly")
		}
	},
	"EveryLeaseDeleted": func(w *world) {
		w.settled(3)
		w.delete(w.leases("")...)
		w.recovers(L + 2*time.Second)
	},
	"SeveralLeaveDuringARebalance": func(w *world) {
		p := w.settled(4)
		w.start()
		before := w.table().Epoch
		w.runUntil("a row moves", L, func() bool { return w.table().Epoch > before })
		p[0].terminate()
		p[1].terminate()
		p[2].kill()
		w.runUntil("level", 3*L, func() bool { return len(w.procs) == 2 && w.level() })
	},
	"OutageMovesNothing": func(w *world) {
		w.settled(3)
		before := w.table().Epoch
		w.down = true
		w.runFor(5 * L)
		w.down = false
		w.runUntil("every hash has an owner", 2*time.Second, w.owned)
		if w.runFor(2 * L); w.table().Epoch != before {
			w.failf("the table changed")
		}
	},
	"ColdStartDividesBeforeAnyoneCaches": func(w *world) {
		for _, stop := range []func(*process){(*process).terminate, (*process).kill, (*process).terminate} {
			for range 4 {
				w.start()
				w.runFor(600 * time.Millisecond)
			}
			w.runUntil("level", 2*L, w.level)
			w.runFor(L)
			for _, p := range slices.Clone(w.procs) {
				if p.mostHeld > w.points.Total().Objects*3/10 {
					w.failf("%s once held %d of %d objects", p.name, p.mostHeld, w.points.Total().Objects)
				}
				stop(p)
			}
			w.runUntil("all are gone", L, func() bool { return len(w.procs) == 0 })
		}
	},
	"ColdStartCountsOnlyWithoutEarlierReports": func(w *world) {
		for _, run := range []struct{ replicas, censuses int }{{4, 1}, {4, 0}, {6, 0}, {1, 0}, {8, 1}} {
			censuses := 0
			for range run.replicas {
				w.start(func(cfg *coordinator.Config) {
					census := cfg.Census
					cfg.Census = func(done func(balance.Points)) { censuses++; census(done) }
				})
			}
			w.runUntil("level", 5*L, w.level)
			if w.runFor(L); censuses != run.censuses {
				w.failf("%d replicas counted the objects %d times, want %d", run.replicas, censuses, run.censuses)
			}
			for _, p := range slices.Clone(w.procs) {
				if p.mostHeld*run.replicas > w.points.Total().Objects*3/2 {
					w.failf("%s of %d once held %d of %d objects", p.name, run.replicas, p.mostHeld, w.points.Total().Objects)
				}
				p.terminate()
			}
			w.runUntil("all are gone", L, func() bool { return len(w.procs) == 0 })
		}
	},
	"OffersAreAnsweredThoughListsOvertakeReplies": func(w *world) {
		w.timing = defaultTiming
		for range 4 {
			w.start().fault = func(r request) fate {
				if r == (request{"update", table.RoleBucket}) {
					return fate{back: w.between(0, 200*time.Millisecond)}
				}
				return fate{}
			}
		}
		w.runUntil("level", 5*time.Second, w.level)
	},
	"AHundredRolloutsLeaveNothingBehind": func(w *world) {
		w.settled(3)
		for i := range 300 {
			old := w.procs[0]
			w.start()
			w.runFor(time.Second)
			if i%20 == 0 {
				old.kill()
				w.runFor(L + time.Second)
			} else {
				old.terminate()
			}
			w.runUntil("the old one is gone", L, func() bool { return old.dead && w.owned() })
		}
		w.runFor(2 * L)
		if leases, rows := len(w.leases("")), len(w.table().Rows); leases != 5 || rows > 24 || !w.level() {
			w.failf("%d Leases and %d rows are left for 3 replicas", leases, rows)
		}
	},
	"BystandersDoNotListForAMove": func(w *world) {
		w.timing = defaultTiming
		p := w.settled(16)
		for _, other := range p {
			other.requests = nil
		}
		before := w.table().Shares()
		p[8].terminate()
		w.runFor(drain)
		idle := 0
		for _, other := range w.procs {
			if other.requests[request{verb: "list"}] <= 2 {
				idle++
			}
		}
		changed := 0
		for bucket, share := range w.table().Shares() {
			if !share.Equal(before[bucket]) {
				changed++
			}
		}
		if !w.level() || changed == len(w.procs) || idle < len(w.procs)-changed {
			w.failf("the shares of %d changed, and %d made no more lists than their renewals call for", changed, idle)
		}
	},
	"OneWritePerRetryPeriod": func(w *world) {
		guardWrites := 0
		for _, p := range w.settled(4) {
			p.requests = nil
		}
		w.runFor(20 * L)
		for _, p := range w.procs {
			if n := p.requests[request{"update", table.RoleBucket}]; n > 106 || p.requests[request{"update", table.RoleTable}] > 0 {
				w.failf("%s made these requests in 100 retry periods: %v", p.name, p.requests)
			}
			guardWrites += p.requests[request{"update", table.RoleGuard}]
		}
		if guardWrites > 120 {
			w.failf("the guard was written %d times in 100 retry periods", guardWrites)
		}
	},
	"RowsThatCannotBeSyncedGoToAnother": func(w *world) {
		p := w.settled(2)
		bad := p[0]
		bad.broken = true
		p[1].kill()
		w.runUntil("it has the rows", 2*L, func() bool { return bad.held.Equal(hashrange.All()) })
		w.start()
		w.runUntil("every hash has an owner", L+drain+2*time.Second, w.owned)
		w.wantLog(bad, "Rows have not synced", 1)
		bad.broken = false
		w.runUntil("level", 4*L, w.level)
	},
	"SyncThatHangsIsShownAndHandedOn": func(w *world) {
		procs := w.settled(2)
		procs[0].hung = true
		procs[1].terminate()
		w.runUntil("it says so", L+drain+2*time.Second, func() bool { return procs[0].says(procs[0].pod, gaps.CannotRead) })
		w.start()
		w.runUntil("every hash has an owner", L+2*time.Second, w.owned)
	},
	"StalledRowsAreNotLeftWithAReceiverThatHangsToo": func(w *world) {
		procs := w.settled(2)
		procs[0].hung = true
		procs[1].terminate()
		w.runFor(L)
		second := w.start()
		second.hung = true
		w.runUntil("it is reading", 2*L, func() bool { return !second.warm.Empty() })
		w.start()
		w.runUntil("every hash has an owner", 12*L, w.owned)
	},
	"ReadOfManyLeaseDurationsEnds": func(w *world) {
		procs := w.settled(4)
		w.readTime = 15 * L
		// The newcomer alone gets the rows, so the others seem better places for them.
		procs[0].kill()
		w.start()
		w.runUntil("every hash has an owner", w.readTime+2*L, w.owned)
	},
	"ReplicaThatCannotListLosesItsRows": func(w *world) {
		w.settled(2)[1].fault = failingLists
		w.recovers(L + 2*time.Second)
	},
	"DrainEndsAtItsLimit": func(w *world) {
		p := w.settled(2)[0]
		p.subscription.Enter(context.Background(), keyOf(0), p.engine.Admitted()[0].First)
		p.terminate()
		w.recovers(timing.DrainLimit + 2*time.Second)
		w.wantLog(p, "The drain limit has passed", 1)
	},
	"LeaverThatCannotReachTheServerExits": func(w *world) {
		p := w.settled(2)[0]
		w.down = true
		p.terminate()
		w.runUntil("it has exited", L, func() bool { return p.dead })
	},
	"NonsenseTableIsRebuilt": func(w *world) {
		p := w.settled(1)[0]
		w.edit(table.RoleTable, table.TableAnnotation, `{"version":1,"key":"namespace","rows":[]}`)
		w.runFor(L * 9 / 10)
		if !p.engine.Admitted().Empty() {
			w.failf("it did not wait a lease duration")
		}
		w.runUntil("every hash has an owner", L/2, w.owned)
		w.wantLog(p, "The table is unreadable", 1)
	},
	"UnlabelledTableIsRebuilt": func(w *world) {
		w.settled(2)
		l := &w.leases(table.RoleTable)[0]
		l.Labels = nil
		_, _ = w.store.Update(context.Background(), l, metav1.UpdateOptions{})
		w.recovers(L + 4*time.Second)
	},
	"UnreadableReportDoesNotStopTheOthers": func(w *world) {
		w.settled(1)
		_, _ = w.store.Create(context.Background(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "sim.bucket-0", Labels: component.Labels(table.RoleBucket), Annotations: map[string]string{table.ReportAnnotation: "{"}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("stranger"), LeaseDurationSeconds: new(int32(3600))},
		}, metav1.CreateOptions{})
		w.start()
		w.runUntil("level", L, w.level)
	},
	"ForeignTableStopsTheReplica": func(w *world) {
		stops := func(p *process, want string) {
			if w.runFor(time.Second); p.exitErr == nil || !strings.Contains(p.exitErr.Error(), want) {
				w.failf("Err() = %v, want an error with %q", p.exitErr, want)
			}
		}
		p := w.settled(1)[0]
		stops(w.start(func(c *coordinator.Config) { c.Key = hashrange.UID }), "shard key")
		if n := len(w.leases(table.RoleBucket)); n != 1 {
			w.failf("%d bucket Leases, want none for the replica that stopped", n)
		}
		w.edit(table.RoleTable, table.TableAnnotation, `{"version":4,"rows":"new"}`)
		stops(p, "version 4")
	},
	"PinnedKeysStayWhileTheLoadIsLevelled": func(w *world) {
		// Large rows are offered long before they move.
		w.readTime = L
		w.setSize(large)
		first := w.settled(1)[0]
		pinned := []uint64{w.points[0].Hash, w.points[len(w.points)-1].Hash}
		first.engine.Pin(pinned[0])
		first.engine.Pin(pinned[1])
		second := w.start()
		w.runUntil("the newcomer reads an offer", 2*L, func() bool { return !second.warm.Empty() })
		late := w.points.Within(second.warm)[0].Hash
		first.engine.Pin(late)
		w.start()
		w.start()
		w.runUntil("level", 20*L, w.level)
		for _, hash := range append(pinned, late) {
			if !first.engine.Owns(hash) {
				w.failf("a pinned key has moved")
			}
		}
	},
	"NamespaceTooBigToLevelIsNamedOnce": func(w *world) {
		w.points[7].Load = table.Load{Objects: 5000, Bytes: 5000 * small}
		p := []*process{w.start(), w.start(), w.start()}
		w.runFor(10 * L)
		holder := slices.IndexFunc(p, func(p *process) bool { return p.engine.Owns(w.points[7].Hash) })
		w.wantLog(p[holder], "too big to level", 1)
		w.wantLog(p[(holder+1)%3], "too big to level", 0)
	},
	"SecondProgramIsRefused": func(w *world) {
		runs := func(controllers ...string) func(*coordinator.Config) {
			return func(c *coordinator.Config) { c.Controllers = controllers }
		}
		refused := func(p *process) bool {
			return p.exitErr != nil && strings.Contains(p.exitErr.Error(), "no controller in common")
		}
		first, second := w.start(), w.start(runs("other"))
		w.runUntil("one of two that start together is refused", L/2, func() bool { return refused(first) != refused(second) })
		first.kill()
		second.kill()
		w.runFor(time.Second)

		// Buckets of a program that is dead do not keep another out.
		third := w.start(runs("a", "b"))
		w.runUntil("level", 3*L, w.level)
		late := w.start(runs("c"))
		w.runUntil("a latecomer is refused", 2*L, func() bool { return refused(late) })
		w.start(runs("b", "c"))
		w.runUntil("the next release has its share", 2*L, func() bool { return len(w.procs) == 2 && w.level() })
		w.wantLog(third, "runs other controllers", 1)
	},
	"RollsInFromStockAndBack": func(w *world) {
		old := w.startStock()
		p := []*process{w.start(), w.start()}
		w.runFor(3 * L)
		if !p[0].coordinator.Ready() || !old.reconciling() {
			w.failf("the new replica must be ready while stock still works")
		}
		old.stop(true)
		w.runUntil("level", 2*L, w.level)

		back := w.startStock()
		w.runFor(10 * L)
		p[0].terminate()
		p[1].terminate()
		w.runUntil("stock works", drain+2*timing.RetryPeriod, back.reconciling)
	},
	"DeletedGuardStopsNoWork": func(w *world) {
		w.settled(3)
		w.delete(w.leases(table.RoleGuard)...)
		w.neverPauses(3 * L)
		if len(w.leases(table.RoleGuard)) != 1 {
			w.failf("the guard has not come back")
		}
	},
	"StockTakesOverFromCrashedReplicasAsFromItsOwn": func(w *world) {
		for _, p := range w.settled(3) {
			p.kill()
		}
		w.runUntil("stock works", L+3*timing.RetryPeriod, w.startStock().reconciling)
	},
	"EndedBucketsMakeWayUnderAQuota": func(w *world) {
		stop, wait := (*process).terminate, L/2
		if w.rng.IntN(2) == 0 {
			stop = (*process).kill
			wait += L
		}
		for _, p := range w.settled(3) {
			stop(p)
		}
		w.runUntil("all are gone", L, func() bool { return len(w.procs) == 0 })
		w.quota = len(w.leases(""))
		w.start()
		w.runUntil("every hash has an owner", wait, w.owned)
	},
	"FullQuotaIsNamed": func(w *world) {
		w.settled(1)
		w.quota = len(w.leases(""))
		p := w.start()
		w.neverPauses(3 * L)
		if p.dead || p.coordinator.Ready() {
			w.failf("the newcomer has exited, or is ready")
		}
		w.wantLog(p, "few-leases; raise that quota", 1)
		w.quota++
		w.runUntil("level", 2*L, w.level)
	},
	"RestartAfterACleanStopSkipsTheWaitForStock": func(w *world) {
		p := w.settled(1)[0]
		p.terminate()
		w.runUntil("it has exited", L, func() bool { return p.dead })
		w.start()
		w.runUntil("every hash has an owner", L/2, w.owned)
	},
}

func TestBehaviour(t *testing.T) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) { forSeeds(t, 4, behaviour) })
	}
}
