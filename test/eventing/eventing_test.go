// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package eventing compares sharded Knative Eventing with stock. It takes minutes, so only "make test-eventing" runs it.
package eventing

import (
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/eventing"
	"github.com/knshard/knshard/test/internal/rig"
)

var (
	namespaces = flag.Int("namespaces", 20, "How many tenants there are. Use 10 or more.")
	allGates   = flag.Bool("all-gates", false, "Run sharded with the gate off too.")
	stockTwice = flag.Bool("stock-twice", false, "Compare stock with stock, in place of the sharded runs. That checks the comparison.")
	patience   = flag.Duration("patience", 2*time.Minute, "How long a phase may take to settle.")
	logs       = flag.String("logs", "", "Keep the replicas' logs in this folder.")
)

// A phase does something to the replicas of a sharded run, and then changes the objects.
type phase int

const (
	start phase = iota
	join
	stop
	kill
	phases
)

func (p phase) String() string {
	return [phases]string{"start", "join", "stop", "kill"}[p]
}

// quiet is how long stock's objects must stay the same to count as its result.
const quiet = 2 * time.Second

func TestShardedObjectsMatchStock(t *testing.T) {
	var stock [phases]eventing.Snapshot
	stockOptions := eventing.Options{Gate: rig.GateOn, Mode: eventing.Stock, Namespaces: *namespaces}
	passed := t.Run("stock", func(t *testing.T) {
		r := newRun(t, stockOptions)
		r.play(r.oneReplica, func() []error {
			stock[r.phase] = r.Snapshot()
			return r.staysAt(stock[r.phase])
		})
	})
	if !passed || stock[kill] == nil {
		t.Fatal("There is no stock run to compare with")
	}
	if *stockTwice {
		t.Run("stock again", func(t *testing.T) {
			r := newRun(t, stockOptions)
			r.play(r.oneReplica, func() []error { return r.matches(stock[r.phase]) })
		})
		return
	}
	gates := []rig.Gate{rig.GateOn}
	if *allGates {
		gates = append(gates, rig.GateOff)
	}
	for _, gate := range gates {
		for _, mode := range []eventing.Mode{eventing.ShardedDucks, eventing.Sharded} {
			t.Run(fmt.Sprint(gate, ", ", mode), func(t *testing.T) {
				r := newRun(t, eventing.Options{Gate: gate, Mode: mode, Namespaces: *namespaces})
				r.play(r.threeReplicas, func() []error { return r.matches(stock[r.phase]) })
			})
		}
	}
}

// play goes through every phase, even after one has failed.
func (r *run) play(move func(), compare func() []error) {
	defer r.keepLogs()
	r.createTenants()
	for r.phase = start; r.phase < phases; r.phase++ {
		began := time.Now()
		move()
		moved := time.Now()
		r.change()
		for _, failure := range r.settle(compare) {
			r.t.Errorf("%s: %v", r.phase, failure)
		}
		r.t.Logf("%s: the replicas took %.1f s, and the objects %.1f s. Updates: %v",
			r.phase, moved.Sub(began).Seconds(), time.Since(moved).Seconds(), r.TakeUpdates())
	}
}

// oneReplica leaves stock undisturbed, so that its result owes nothing to a restart.
func (r *run) oneReplica() {
	if r.phase == start {
		r.Add(1)
		r.WaitAdmitting()
	}
}

// threeReplicas starts two of each program, adds a third, and then replaces one that stops and one that is killed.
// The last phase has settled by then, since stock too can leave a reconcile half done.
func (r *run) threeReplicas() {
	switch r.phase {
	case start:
		r.Add(2)
		r.WaitAdmitting()
		return
	case stop:
		r.RemoveOldest((*rig.Replica).Stop)
	case kill:
		r.RemoveOldest((*rig.Replica).Kill)
	}
	r.Add(1)
	r.t.Logf("%s: the tenants of each replica are %v", r.phase, r.WaitDivided(r.Programs...))
}

// settle waits until nothing is wrong. If patience runs out first, it returns all that is.
func (r *run) settle(compare func() []error) []error {
	checks := []func() []error{
		r.exited,
		func() []error { return r.failures(stored) },
		compare,
		func() []error { return r.failures(probed) },
	}
	for deadline := time.Now().Add(*patience); ; rig.Sleep(r.t, rig.RetryPeriod) {
		last := time.Now().After(deadline)
		var failures []error
		for _, check := range checks {
			if last || len(failures) == 0 {
				failures = append(failures, check()...)
			}
		}
		if last || len(failures) == 0 {
			return failures
		}
	}
}

func (r *run) exited() (failures []error) {
	for _, p := range r.Programs {
		for _, pod := range p.Pods {
			if !pod.Running() {
				failures = append(failures, fmt.Errorf("%s has exited", pod.Name))
			}
		}
	}
	return failures
}

func (r *run) staysAt(snapshot eventing.Snapshot) []error {
	rig.Sleep(r.t, quiet)
	if maps.Equal(snapshot, r.Snapshot()) {
		r.t.Logf("%s: there are %d objects", r.phase, len(snapshot))
		return nil
	}
	return []error{fmt.Errorf("the objects still change within %v", quiet)}
}

func (r *run) matches(stock eventing.Snapshot) []error {
	differences := r.Snapshot().Differences(stock)
	if len(differences) == 0 {
		return nil
	}
	shown := differences[:min(len(differences), 5)]
	return []error{fmt.Errorf("%d of %d objects are not as under stock, such as:\n%s", len(differences), len(stock), strings.Join(shown, "\n"))}
}
