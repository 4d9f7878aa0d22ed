// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// The scenarios in this file are about when rows move, and what that costs their keys.

// longestPause runs for d, and returns the longest time for which some hash had no owner.
func (w *world) longestPause(d time.Duration) (longest time.Duration) {
	since, paused := w.now, false
	w.run(d, func() bool {
		if paused {
			longest = max(longest, w.now-since)
		} else {
			since = w.now
		}
		paused = !w.owned()
		return false
	})
	return longest
}

func (w *world) pausesAtMost(d, limit time.Duration) {
	if longest := w.longestPause(d); longest > limit || !w.level() {
		w.failf("keys paused for %v, want at most %v; level is %v", longest, limit, w.level())
	}
}

// Two reports are of different moments, which is no cause for a move.
func TestEvenChangeMovesNothing(t *testing.T) {
	forSeeds(t, *seeds/50, func(w *world) {
		w.timing = defaultTiming
		w.setSize(100)
		for range 4 {
			w.start()
			w.runFor(w.between(0, w.timing.RetryPeriod/2))
		}
		w.runUntil("level", 3*w.timing.LeaseDuration, w.level)
		w.runFor(w.timing.LeaseDuration)
		before := w.table().Epoch
		for second := range int64(240) {
			w.setSize(100 * min(second+2, 240-second))
			w.runFor(time.Second)
		}
		if w.runFor(w.timing.LeaseDuration); w.table().Epoch != before {
			w.failf("needless moves: %d", w.table().Epoch-before)
		}
	})
}

func TestNewcomerIsLevelledWhileObjectsCome(t *testing.T) {
	forSeeds(t, *seeds/50, func(w *world) {
		w.timing = defaultTiming
		w.setSize(1000)
		w.settled(3)
		w.start()
		// That is a tenth in each period.
		for second := range int64(40) {
			w.setSize(1000 + 10*second)
			w.runFor(time.Second)
		}
		if !w.level() {
			w.failf("the replicas are not level")
		}
	})
}

// withSlowReads has large shares that take 12 s to read, at default timings.
func (w *world) withSlowReads(replicas int) []*process {
	w.timing, w.readTime = defaultTiming, 12*time.Second
	w.setSize(large)
	return w.settled(replicas)
}

// warmPause allows for a drain, a proof and the requests between them.
const warmPause = drain + proofTime + time.Second/2

// keepBusy has one worker reconcile each of the points without a break, wherever it is admitted, until the time given.
func (w *world) keepBusy(points []int, until time.Duration) {
	w.keepBusyFor(L/20, points, until)
}

// keepBusyFor is keepBusy with reconciles that each take that long.
func (w *world) keepBusyFor(each time.Duration, points []int, until time.Duration) {
	for _, i := range points {
		for _, p := range w.procs {
			if hash := w.points[i].Hash; p.engine.Owns(hash) {
				_, ticket := p.subscription.Enter(context.Background(), keyOf(i), hash)
				p.after(each, func() { ticket.Leave(false) })
			}
		}
	}
	if w.now < until {
		w.after(each, func() { w.keepBusyFor(each, points, until) })
	}
}

// slowTable makes a giver's report arrive before the table does.
func slowTable(r request) fate {
	if r.role == table.RoleTable {
		return fate{there: L / 20}
	}
	return fate{}
}

var neighbours = []int{40, 41, 42, 43, 44, 45, 46, 47}

var moves = map[string]func(*world){
	"KeysWorkOnWhileANewcomerReads": func(w *world) {
		w.withSlowReads(2)
		w.start()
		w.pausesAtMost(3*time.Minute, warmPause)
	},
	"KeysWorkOnWhileALeaversHeirsRead": func(w *world) {
		p := w.withSlowReads(4)
		p[0].terminate()
		if w.pausesAtMost(defaultTiming.DrainLimit, warmPause); !p[0].dead {
			w.failf("it has not exited")
		}
	},
	"LeaverWaitsNoLongerThanTheDrainLimit": func(w *world) {
		p := w.withSlowReads(2)
		w.readTime = time.Minute
		p[0].terminate()
		w.runUntil("it has exited", defaultTiming.DrainLimit*11/10, func() bool { return p[0].dead })
		before := p[1].bytesRead
		w.runUntil("every hash has an owner", time.Minute, w.owned)
		if read := p[1].bytesRead - before; read > w.points.Total().Bytes*6/10 {
			w.failf("its heir read the share twice")
		}
	},
	"LeaverWaitsForAnOnlyHeirThatIsOverdue": func(w *world) {
		p := w.withSlowReads(2)
		p[0].terminate()
		w.runFor(time.Second)
		p[1].frozen = true
		w.runFor(14 * time.Second)
		if p[0].engine.Admitted().Empty() {
			w.failf("the leaver has given up on its heir")
		}
		p[1].thaw()
		w.pausesAtMost(time.Minute, warmPause)
	},
	"NewcomerOnASlowerLinkGetsItsShare": func(w *world) {
		w.withSlowReads(2)
		w.start().fault = func(request) fate { return fate{there: w.between(time.Second, 5*time.Second)} }
		w.runUntil("level", 3*w.timing.LeaseDuration, w.level)
	},
	"LeaverFindsAnotherHeir": func(w *world) {
		p := w.withSlowReads(3)
		w.readTime = 5 * time.Second
		p[0].terminate()
		w.runFor(2 * time.Second)
		p[1].terminate()
		w.pausesAtMost(time.Minute, warmPause)
	},
	"ReceiverThatCannotReadCostsNoPause": func(w *world) {
		w.withSlowReads(1)
		bad := w.start()
		bad.broken = true
		w.neverPauses(10 * time.Minute)
		bad.broken = false
		w.runUntil("level", 20*time.Minute, w.level)
	},
	"ReceiverThatDiesCostsNoPause": func(w *world) {
		w.withSlowReads(1)
		newcomer := w.start()
		w.runUntil("it is reading", time.Minute, func() bool { return !newcomer.warm.Empty() })
		newcomer.kill()
		w.neverPauses(10 * time.Minute)
	},
	"KilledReplicasRowsAreReadWhileItExpires": func(w *world) {
		w.withSlowReads(3)[w.rng.IntN(3)].kill()
		// The slowest clock takes a twentieth longer.
		w.pausesAtMost(2*time.Minute, time.Minute*21/20+2*time.Second)
	},
	"TakerThatDiesBeforeTheFenceInheritsNothing": func(w *world) {
		w.timing = defaultTiming
		p := w.settled(3)
		share := p[2].engine.Admitted()
		p[2].kill()
		w.runFor(45 * time.Second)
		// It has just renewed, and so seems alive.
		renewals := p[1].requests[request{"update", table.RoleBucket}]
		w.runUntil("it renews", time.Minute, func() bool { return p[1].requests[request{"update", table.RoleBucket}] > renewals || !w.held(p[2]) })
		// A renewal that goes with a fence has its claim.
		w.runFor(100 * time.Millisecond)
		if w.held(p[2]) {
			p[1].kill()
			w.runUntil("the first is fenced", time.Minute, func() bool { return !w.held(p[2]) })
			w.runUntil("the live replica has its rows", 3*time.Second, func() bool { return p[0].engine.Admitted().Covers(share) })
		}
	},
	"OwnerThatIsOftenLateIsSeldomReadFor": func(w *world) {
		p := w.withSlowReads(2)
		before := p[0].bytesRead
		// It is late again and again, for ten lease durations.
		for range 15 {
			p[1].frozen = true
			w.runFor(35 * time.Second)
			p[1].thaw()
			w.runFor(5 * time.Second)
		}
		if read := p[0].bytesRead - before; read == 0 || read > w.points.Total().Bytes*6/10 {
			w.failf("wasted reads: %d bytes, want the owner's share once", read)
		}
	},
	"OutageCausesNoRead": func(w *world) {
		p := w.withSlowReads(3)
		w.down = true
		w.runFor(w.between(10*time.Second, 3*time.Minute))
		w.down = false
		p[1].frozen = true
		w.after(12*time.Second, p[1].thaw)
		w.run(time.Minute, func() bool {
			if !p[0].warm.Empty() || !p[2].warm.Empty() {
				w.failf("wasted reads: the first replicas back read for the others")
			}
			return false
		})
	},
	"FirstRolloutIsEvenAndReadWhenTheWaitEnds": func(w *world) {
		w.timing = defaultTiming
		w.readTime = 25 * time.Second
		w.setSize(large)
		old := w.startStock()
		var stopped time.Duration
		// Stock's leader may be the first of its pods to be replaced, or the last.
		for i, leader := 0, 3*w.rng.IntN(2); i < 4; i++ {
			w.start()
			w.runFor(w.between(4*time.Second, 9*time.Second))
			if i == leader {
				old.stop(true)
				stopped = w.now
			}
		}
		w.runUntil("level", stopped+time.Minute*21/20+3*time.Second-w.now, w.level)
		for _, p := range w.procs {
			if share := w.points.Total().Bytes / 4; p.bytesRead > share*12/10 {
				w.failf("%s has read %d bytes, for a share of %d", p.name, p.bytesRead, share)
			}
		}
	},
	"NewcomerHasAShareSoon": func(w *world) {
		w.timing = defaultTiming
		w.settled(2)
		newcomer := w.start()
		w.runUntil("it has a share", 15*time.Second, func() bool { return !newcomer.engine.Admitted().Empty() })
	},
	"SecondReplicaGetsItsHalfInOneMove": func(w *world) {
		w.timing = defaultTiming
		w.settled(1)
		epoch := w.table().Epoch
		w.start()
		if w.runFor(3 * time.Minute); w.table().Epoch != epoch+1 || !w.level() {
			w.failf("it took %d moves; level is %v", w.table().Epoch-epoch, w.level())
		}
	},
	"WorkThatHasMovedIsNotGivenAgain": func(w *world) {
		for _, p := range w.settled(2) {
			p.fault = slowTable
		}
		w.keepBusy(neighbours, 100*L)
		before, moved := w.table(), map[int]bool{}
		for range 200 {
			w.runFor(L / 20)
			for _, i := range neighbours {
				if hash := w.points[i].Hash; w.table().Owner(hash) != before.Owner(hash) {
					moved[i] = true
				}
			}
		}
		if len(moved) == 0 || len(moved) > len(neighbours)/2 {
			w.failf("%d of %d busy namespaces moved, want some and at most half", len(moved), len(neighbours))
		}
	},
	"RollingUpdateMovesEachObjectOnce": func(w *world) {
		w.timing = defaultTiming
		w.setSize([]int64{small, large}[w.rng.IntN(2)])
		for i := range 4 {
			w.startPod(fmt.Sprint("app-old-", i))
		}
		old, read := w.settled(0), int64(0)
		for i, p := range old {
			w.startPod(fmt.Sprint("app-new-", i))
			w.runFor(20 * time.Second) // as with minReadySeconds
			p.terminate()
		}
		w.runFor(3 * time.Minute)
		for _, p := range w.procs {
			read += p.bytesRead
		}
		if total := w.points.Total().Bytes; read > total*21/20 || !w.level() {
			w.failf("the new replicas read %d of %d bytes", read, total)
		}
	},
	"BytesAreLevelled": func(w *world) {
		for i := range 12 {
			w.points[40+i].Bytes *= 100
		}
		w.start()
		w.runFor(L)
		for range 3 {
			w.start()
		}
		w.runFor(4 * L)
		for _, p := range w.procs {
			if mean := w.points.Total().Bytes / 4; p.bytes() > mean*115/100 {
				w.failf("%s has %d bytes, and the mean is %d", p.name, p.bytes(), mean)
			}
		}
	},
	"WorkIsLevelled": func(w *world) {
		for _, p := range w.settled(4) {
			p.fault = slowTable
		}
		w.keepBusy(neighbours, 100*L)
		w.runFor(6 * L)
		epoch := w.table().Epoch
		for _, p := range w.procs {
			busy := slices.DeleteFunc(slices.Clone(neighbours), func(i int) bool { return !p.engine.Owns(w.points[i].Hash) })
			if len(busy) != 2 || !w.level() {
				w.failf("%s has %d of 8 busy namespaces; level is %v", p.name, len(busy), w.level())
			}
		}
		if w.runFor(20 * L); w.table().Epoch != epoch {
			w.failf("rows went on moving")
		}
	},
	"BurstMovesNothing": func(w *world) {
		w.settled(4)
		w.keepBusy(neighbours, w.now+3*L/2)
		w.neverPauses(10 * L)
	},
	"NoisyWorkMovesNothing": func(w *world) {
		w.settled(4)
		w.neverPauses(60 * L)
	},
	"RestartTakesItsRowsBack": func(w *world) {
		p := w.settled(1 + w.rng.IntN(3))[0]
		for range 3 {
			share := p.engine.Admitted()
			p = p.restart()
			w.runUntil("it has its rows", time.Second, func() bool { return p.engine.Admitted().Equal(share) })
			w.runFor(2 * L)
		}
	},
	"SoleReplicaRestartsAfterACleanExit": func(w *world) {
		p := w.settled(1)[0]
		p.terminate()
		w.runUntil("it has exited", L, func() bool { return p.dead })
		p.restart()
		w.runUntil("every hash has an owner", time.Second, w.owned)
	},
	"CrashLoopLetsGoOfItsRows": func(w *world) {
		p := w.settled(2)
		looper := p[0].restart()
		w.runFor(L / 4)
		looper.restart()
		w.runUntil("the other has them", 3*time.Second, func() bool { return p[1].engine.Admitted().Equal(hashrange.All()) })
	},
}

func TestMoves(t *testing.T) {
	for name, scenario := range moves {
		t.Run(name, func(t *testing.T) { forSeeds(t, 4, scenario) })
	}
}

// A move for size must not make its taker too busy. While the work is rising, the replicas that were
// given rows last can seem so, which in a few seeds of a hundred stops the levelling for a time.
// With one object in each namespace, what is left of the gap would not start it again.
func TestScaleOutAmidRisingWorkEndsLevel(t *testing.T) {
	for _, objects := range []int{1, 10} {
		t.Run(fmt.Sprint("namespaces of ", objects), func(t *testing.T) {
			forSeeds(t, 300, func(w *world) {
				all := make([]int, len(w.points))
				for i := range all {
					all[i], w.points[i].Objects = i, objects
				}
				w.setSize(small)
				w.settled(1)
				for range 3 {
					w.start()
				}
				w.runFor(w.between(0, L/2))
				w.keepBusyFor(w.between(L/20, L/4), all, 100*L)
				w.runUntil("level", 5*L, w.level)
			})
		})
	}
}

// admitted returns the load of the keys that a process works on.
func (p *process) admitted() balance.Member {
	return balance.Measure("", p.engine.Admitted(), p.w.points)
}
