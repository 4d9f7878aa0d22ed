// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
)

// statefulSet never has two pods of one ordinal. Each is stock's, sharded, or absent.
type statefulSet struct {
	w       *world
	buckets int
	stock   map[int]*stock
	sharded map[int]*process
}

// newStatefulSet starts a stock pod for each bucket.
func (w *world) newStatefulSet(buckets int) *statefulSet {
	s := &statefulSet{w: w, buckets: buckets, stock: map[int]*stock{}, sharded: map[int]*process{}}
	s.startStock()
	return s
}

func (s *statefulSet) startStock() {
	for ordinal := range s.buckets {
		s.stock[ordinal] = s.w.startOrdinalStock(fmt.Sprint("set-", ordinal))
	}
}

func (s *statefulSet) remove(ordinals ...int) {
	for _, ordinal := range ordinals {
		if old := s.stock[ordinal]; old != nil {
			old.stop(true)
		}
		if p := s.sharded[ordinal]; p != nil && !p.dead {
			p.terminate()
			s.w.runUntil("it has exited", 2*L, func() bool { return p.dead })
		}
	}
}

func (s *statefulSet) start(ordinal int, uid types.UID) *process {
	s.sharded[ordinal] = s.w.start(func(c *coordinator.Config) {
		c.Pod = fmt.Sprint("set-", ordinal)
		c.Ordinals = protocol.Ordinals{Pod: c.Pod, Elected: s.buckets}
		if uid != "" {
			c.PodUID = uid
		}
	})
	return s.sharded[ordinal]
}

// replace puts sharded pods in place, each once the last is ready, and lingers at random.
func (s *statefulSet) replace(ordinals ...int) {
	for _, ordinal := range ordinals {
		s.w.runFor(s.w.between(0, 2*L))
		s.remove(ordinal)
		p := s.start(ordinal, "")
		s.w.runUntil("it is ready", L/2, func() bool { return p.coordinator.Ready() })
	}
}

func (w *world) rolledStatefulSet() *statefulSet {
	s := w.newStatefulSet(4)
	s.replace(3, 2, 1, 0)
	w.runUntil("every hash has an owner", L, w.owned)
	return s
}

// In each of these the world also checks that no sharded pod admits a key while a stock one runs.
var ordinalBehaviours = map[string]func(*world){
	"RollsInInAnyOrder": func(w *world) {
		order := w.rng.Perm(4)
		s := w.newStatefulSet(4)
		s.replace(order[:3]...)
		// A pod that is replaced again must not take its own traces for the end of the rollout.
		s.replace(order[w.rng.IntN(3)])
		w.runFor(3 * L)
		s.replace(order[3])
		w.runUntil("every hash has an owner", L, w.owned)
		w.runUntil("level", 3*L, w.level)
	},
	"SaysWhichPodsItWaitsFor": func(w *world) {
		s := w.newStatefulSet(3)
		s.replace(2, 1)
		w.runFor(L)
		for _, p := range w.procs {
			lines := p.warned("until these pods are sharded too")
			if len(lines) == 0 || !strings.Contains(lines[len(lines)-1], "pods=[set-0]") {
				w.failf("%s logged %v", p.pod, lines)
			}
		}
	},
	"BucketsAreLoweredInTheSameRollout": func(w *world) {
		s := w.newStatefulSet(4)
		s.buckets = 1
		// Pod 0 is evicted, so the only ordinal below buckets is sharded while others are not.
		s.replace(3, 0, 2)
		w.runFor(3 * L)
		s.replace(1)
		w.runUntil("every hash has an owner", L, w.owned)
	},
	"ScalesAsUsualAfterwards": func(w *world) {
		s := w.rolledStatefulSet()
		s.remove(3, 2)
		s.replace(1, 0)
		w.runUntil("level", 3*L, w.level)
		s.remove(1)
		s.replace(0)
		w.runUntil("every hash has an owner", L, w.owned)
		s.remove(0)
		s.replace(0, 1, 2, 3, 4, 5)
		w.runUntil("level", 5*L, w.level)
		for _, p := range w.procs {
			w.wantLog(p, "until these pods are sharded too", 0)
		}
	},
	"ALostPodHoldsNoOtherBack": func(w *world) {
		s := w.rolledStatefulSet()
		w.runUntil("level", 3*L, w.level)
		s.remove(3)
		s.sharded[0].kill()
		s.replace(2)
		w.runUntil("level", 4*L, w.level)
		s.remove(2)
		s.sharded[1].kill()
		s.start(1, s.sharded[1].podUID)
		w.runUntil("every hash has an owner", 2*L, w.owned)
	},
	"RollsInAgainAfterARollback": func(w *world) {
		s := w.rolledStatefulSet()
		if w.rng.IntN(2) == 0 {
			s.remove(3, 2, 1, 0)
		}
		for _, p := range slices.Clone(w.procs) {
			p.kill()
		}
		w.runFor(time.Second)
		s.startStock()
		// Pod 0 is evicted during the rollout, and so comes before its turn.
		s.replace(3, 0, 2)
		w.runFor(3 * L)
		s.replace(1)
		w.runUntil("every hash has an owner", 3*L, w.owned)
	},
}

func TestOrdinalElection(t *testing.T) {
	for name, behaviour := range ordinalBehaviours {
		t.Run(name, func(t *testing.T) { forSeeds(t, 12, behaviour) })
	}
}
