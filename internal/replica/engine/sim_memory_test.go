// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
)

// withLimit has the processes that start fit a part of the data, with the room that they keep for growth.
func (w *world) withLimit(part float64) {
	w.setSize(large)
	w.capacity = int64(part * float64(w.points.Total().Bytes) / table.Fill * 1.02)
}

// keptWithin fails if a process ever held more than its capacity and one page.
func (w *world) keptWithin(procs ...*process) {
	for _, p := range procs {
		if page := 3 * 10 * int64(large); p.mostBytes > p.capacity+page {
			w.failf("over the limit: %s once held %d bytes of %d", p.name, p.mostBytes, p.capacity)
		}
	}
}

func (w *world) wantShortage(p *process, replicas int) {
	s := p.coordinator.Status()
	if s.Shortage.Replicas != replicas || s.Unowned == 0 || p.admitted().Load.Bytes < p.capacity*7/10 {
		w.failf("%s admits %d bytes of %d, and says %+v; want %d replicas needed", p.name, p.admitted().Load.Bytes, p.capacity, s, replicas)
	}
}

var limits = map[string]func(*world){
	"FirstPodTakesOnlyWhatFits": func(w *world) {
		w.withLimit(1.0 / 3)
		first := w.start()
		w.runFor(6 * L)
		w.wantShortage(first, 2)
		w.wantLog(first, "fit in no replica", 1)
		w.neverPauses(30 * L)
		for range 3 {
			w.start()
		}
		w.runUntil("every hash has an owner", L/2, w.owned)
		w.runUntil("level", 3*L, w.level)
		w.keptWithin(w.procs...)
	},
	"SurvivorKeepsItsOwnKeysWorking": func(w *world) {
		w.withLimit(1.0 / 3)
		p := w.settled(4)
		for _, victim := range p[1:] {
			victim.kill()
		}
		before := p[0].bytesRead
		w.neverPauses(5 * L)
		w.wantShortage(p[0], 2)
		if read := p[0].bytesRead - before; read > p[0].capacity/2 {
			w.failf("it read %d bytes, which the dead replicas' reports showed would not fit", read)
		}
		w.keptWithin(p[0])
	},
	"LeaversDoNotOverfillTheLast": func(w *world) {
		w.withLimit(1.0 / 3)
		p := w.settled(4)
		for _, leaver := range p[1:] {
			leaver.terminate()
		}
		w.runFor(3 * L)
		w.wantShortage(p[0], 2)
		w.keptWithin(p...)
	},
	"RowsThatGrowAreParkedAndComeBack": func(w *world) {
		w.withLimit(1)
		p := w.settled(1)[0]
		w.setSize(large * 3 / 2)
		w.runFor(2 * L)
		if w.wantShortage(p, 1); p.bytes() > p.capacity {
			w.failf("over the limit: it still holds %d bytes of %d", p.bytes(), p.capacity)
		}
		w.setSize(large / 2)
		w.runUntil("every hash has an owner", 12*L, w.owned)
	},
	"NearlyFullReplicaKeepsItsRows": func(w *world) {
		w.withLimit(1)
		w.capacity = w.points.Total().Bytes
		p := w.settled(1)[0]
		p.capacity -= p.capacity / 100
		w.neverPauses(5 * L)
	},
	"ResizeCountsWithinOneRenewal": func(w *world) {
		w.withLimit(1.0 / 3)
		p := w.start()
		w.runFor(3 * L)
		small := p.capacity
		// The first only just fits, and 0 is no limit.
		for _, capacity := range []int64{w.points.Total().Bytes * 102 / 100, 0} {
			p.capacity = capacity
			w.runUntil("every hash has an owner", L/6+2*time.Second, w.owned)
			p.capacity = small
			w.runUntil("it is within the limit", L/6+L/3+2*time.Second, func() bool { return p.bytes() <= small })
			w.runFor(L)
		}
	},
	"WhatIsBorrowedCountsAgainstTheLimit": func(w *world) {
		w.withLimit(1)
		p := w.settled(1)[0]
		p.borrowed = p.capacity / 2
		p.engine.Refresh()
		w.runFor(L / 2)
		if held := p.bytes() + p.borrowed; held > p.capacity || p.bytes() < p.capacity/4 {
			w.failf("over the limit, or far under it: it holds %d bytes of %d", held, p.capacity)
		}
		p.borrowed = 0
		w.runUntil("every hash has an owner", 12*L, w.owned)
	},
	"NamespaceThatFitsNowhereWaitsAlone": func(w *world) {
		w.withLimit(2)
		giant := w.rng.IntN(len(w.points))
		w.points[giant].Load = table.Load{Objects: 5000, Bytes: 5000 * large}
		p := []*process{w.start(), w.start()}
		w.runFor(4 * L)
		for i, point := range w.points {
			if owned := p[0].engine.Owns(point.Hash) || p[1].engine.Owns(point.Hash); owned == (i == giant) {
				w.failf("point %d is owned: %v; the giant is %d", i, owned, giant)
			}
		}
		if s := p[0].coordinator.Status().Shortage; s.Replicas != 0 || s.Oversize != 5000*large {
			w.failf("the shortage is %+v", s)
		}
		w.capacity *= 4
		w.start()
		w.runUntil("a larger pod has it", 2*time.Second, w.owned)
	},
	"NoCapacityAsksForAHigherLimit": func(w *world) {
		w.capacity = 1
		p := w.start()
		w.runFor(2 * L)
		w.wantLog(p, "too much for one replica", 1)
		w.wantLog(p, "add replicas", 0)
	},
	"SmallPodIsNotLevelledOverItsLimit": func(w *world) {
		w.withLimit(1.5)
		w.settled(2)
		w.withLimit(0.1)
		tiny := w.start()
		w.runFor(5 * L)
		if tiny.bytes() < tiny.capacity/2 || tiny.bytesRead > tiny.capacity {
			w.failf("it has read %d bytes and holds %d, of %d", tiny.bytesRead, tiny.bytes(), tiny.capacity)
		}
		w.neverPauses(20 * L)
	},
}

func TestMemoryLimit(t *testing.T) {
	for name, scenario := range limits {
		t.Run(name, func(t *testing.T) { forSeeds(t, 4, scenario) })
	}
}
