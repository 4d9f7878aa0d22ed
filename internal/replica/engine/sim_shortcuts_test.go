// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
)

// Each scenario leads the protocol to where one shortcut would make two owners.
// test/mutants takes the shortcut in a copy of the code, and sees the scenario fail.
var shortcuts = map[string]func(*world){
	"TakingWithoutFencing": func(w *world) {
		p := w.settled(2)
		p[1].frozen = true
		p[1].stallWatch(3 * L)
		// The first replica has found the second expired, and its write is on the way.
		var arrive func()
		p[0].fault = func(r request) fate {
			if arrive == nil && (r.role == "fence" || r.role == table.RoleTable) {
				return fate{parked: func(f func()) { arrive = f }}
			}
			return fate{}
		}
		w.runUntil("it writes", 2*L, func() bool { return arrive != nil })
		p[1].thaw()
		w.runFor(time.Second)
		arrive()
	},
	"AdmittingAfterAWriteOfUnknownOutcome": giveUnawares,
	"DecidingFromTheWatch": func(w *world) {
		w.guards = nil
		w.settled(2)[1].stallWatch(3 * L)
		w.start()
		w.deleteTable()
	},
	"TakingAnAbsentBucketAtOnce": func(w *world) {
		w.settled(2)[1].cutOff()
		w.delete(w.leases(table.RoleBucket)[1])
	},
	"NotWaitingAfterTheTableWasRecreated": func(w *world) {
		w.settled(2)[1].cutOff()
		w.start()
		w.deleteTable()
	},
	"KeepingAnAbsenceTimerAcrossTables": func(w *world) {
		p := w.settled(3)
		w.deleteTable()
		// The second replica times the new table's absent owner, and misses its end.
		w.runFor(L * 8 / 10)
		p[1].fault = failingLists
		w.runUntil("the third admits", L, func() bool { return !p[2].engine.Admitted().Empty() })
		p[0].terminate()
		w.runUntil("the first has left", L, func() bool { return p[0].dead })
		w.runFor(time.Second / 2)
		p[2].cutOff()
		w.deleteTable()
		// It also misses the time with no table, which a newcomer ends.
		w.start()
		w.runFor(100 * time.Millisecond)
		p[1].fault = nil
	},
	"ExtendingValidityWithoutReadingTheTable": func(w *world) {
		w.guards = nil // They would run out too.
		w.settled(2)[1].fault = failingLists
		w.start()
		w.deleteTable()
	},
	"RejoiningUnderTheSameIdentity": func(w *world) {
		p := w.settled(2)
		p[1].frozen = true
		arrive := p[0].park(request{"update", table.RoleTable}, false)()
		p[1].thaw()
		w.runFor(time.Second)
		p[1].cutOff()
		arrive()
	},
	"AdmittingAWarmRange": func(w *world) {
		w.setSize(large)
		w.settled(2)[0].terminate()
	},
	"GivingBeforeTheWarmUpEnds": func(w *world) {
		w.setSize(large)
		giveUnawares(w)
	},
	"TakingAPodNameForThePod": func(w *world) {
		old := w.settled(2)[1]
		old.cutOff()
		w.startPod(old.pod)
	},
	"CountingValidityFromTheReply": func(w *world) {
		w.guards = nil // They would run out too.
		slow := w.settled(2)[1]
		renewed, listed := false, false
		slow.fault = func(r request) fate {
			switch {
			case listed:
				return partition(r)
			case renewed && r.verb == "list":
				listed = true
				return fate{back: timing.RenewDeadline - time.Second}
			}
			renewed = renewed || r == request{"update", table.RoleBucket}
			return fate{}
		}
	},
}

// giveUnawares has a replica's write of the table arrive after the replica is cut off.
func giveUnawares(w *world) {
	donor := w.settled(1)[0]
	w.start()
	arrive := donor.park(request{"update", table.RoleTable}, true)()
	donor.cutOff()
	w.runFor(time.Second)
	arrive()
}

func TestShortcut(t *testing.T) {
	for name, scenario := range shortcuts {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 10, func(w *world) {
				scenario(w)
				w.runFor(2 * L)
				for _, p := range w.procs {
					p.fault = nil
				}
				w.runUntil("level again", 4*L, w.level)
			})
		})
	}
}
