// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
)

var (
	seeds    = flag.Uint64("seeds", 1000, "How many seeds TestRandomFaults tries.")
	onlySeed = flag.Int64("seed", -1, "Try this seed alone, and print the replicas' logs.")
)

// forSeeds runs script with seeds 0 to n-1, or with -short for a fiftieth of them.
func forSeeds(t *testing.T, n uint64, script func(*world)) {
	t.Helper()
	if testing.Short() {
		n = (n + 49) / 50
	}
	var failures atomic.Int32
	try := func(t *testing.T, seed uint64) {
		t.Helper()
		if failure := simulate(seed, *onlySeed >= 0, script); failure != "" {
			t.Errorf("seed %d (repeat it with -seed=%[1]d) %s", seed, failure)
			if failures.Add(1) >= 5 {
				t.FailNow()
			}
		}
	}
	if *onlySeed >= 0 {
		try(t, uint64(*onlySeed))
		return
	}
	lanes := uint64(runtime.GOMAXPROCS(0))
	for lane := range lanes {
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			for seed := lane; seed < n; seed += lanes {
				try(t, seed)
			}
		})
	}
}

func TestRandomFaults(t *testing.T) {
	forSeeds(t, *seeds, randomFaults)
}

func TestSimulationIsDeterministic(t *testing.T) {
	outcome := func(seed uint64) (leases string) {
		simulate(seed, false, func(w *world) {
			randomFaults(w)
			leases = fmt.Sprint(w.now, w.serial, w.table())
		})
		return leases
	}
	for seed := range uint64(10) {
		if first, second := outcome(seed), outcome(seed); first != second || first == outcome(seed+100) {
			t.Fatalf("seed %d ended in\n%s\nand then in\n%s", seed, first, second)
		}
	}
}

func randomFaults(w *world) {
	c := &chaos{world: w}
	faults := []func(*process){c.join, c.join, c.join, (*process).kill, (*process).terminate, c.freeze, c.cutOff, c.slowLink, c.lossyLink,
		c.lyingLink, c.failLists, c.staleWatch, c.slowWork, c.slowSync, c.breakSync, c.failWatch, c.flakyLink, c.hang, c.outage, c.restart}
	if w.rng.IntN(3) > 0 {
		w.setSize(large)
	}
	if w.rng.IntN(3) == 0 {
		w.capacity = w.points.Total().Bytes * 4 / 10
	}
	// Stock's own election does not survive the deletion of its Lease, so a run has one or the other.
	if w.rng.IntN(4) == 0 {
		faults = append(faults, c.stock, c.stock)
		if w.rng.IntN(2) == 0 {
			c.stock(nil)
		}
	} else {
		faults = append(faults, c.deleteOne, c.deleteAll, c.restore, func(*process) { w.deleteTable() },
			func(*process) { w.edit(table.RoleTable, table.TableAnnotation, "nonsense") },
			func(*process) { w.edit(table.RoleBucket, table.ReportAnnotation, "nonsense") })
	}
	for range 1 + w.rng.IntN(3) {
		c.join(nil)
	}
	for pace := w.between(L/4, 2*L); w.now < 8*L; {
		w.runFor(w.between(0, pace))
		if len(w.procs) == 0 {
			c.join(nil)
		} else {
			faults[w.rng.IntN(len(faults))](w.procs[w.rng.IntN(len(w.procs))])
		}
	}

	// Every fault has ended, and every late request has arrived, after this.
	w.runFor(max(c.calmAt, w.now) - w.now + 2*L)
	needed := 1
	if w.capacity > 0 {
		needed = 4
	}
	for len(slices.DeleteFunc(slices.Clone(w.procs), func(p *process) bool { return p.leaving })) < needed {
		w.start()
	}
	w.runUntil("every hash has an owner", 3*L, w.owned)
	w.runUntil("the replicas are level, and no other's Lease is left", 40*L, func() bool {
		return w.level() && len(w.leases(table.RoleBucket)) == len(w.procs)
	})
}

// chaos injects faults, each of which ends by itself.
type chaos struct {
	*world
	calmAt   time.Duration
	restores int
	// noJoinUntil keeps clear of the hole that docs/design.md states: a replica
	// that starts when no Lease shows that there ever was a table.
	noJoinUntil time.Duration
}

func (c *chaos) later(end func()) time.Duration {
	d := c.between(0, 5*L/2)
	c.calmAt = max(c.calmAt, c.now+d)
	c.after(d, end)
	return d
}

func (c *chaos) during(flag *bool) {
	*flag = true
	c.later(func() { *flag = false })
}

func (c *chaos) join(*process) {
	if len(c.procs) < 5 && c.now >= c.noJoinUntil {
		c.start()
	}
}

func (c *chaos) restart(p *process) {
	if c.now >= c.noJoinUntil {
		p.restart()
	}
}

func (c *chaos) freeze(p *process) {
	p.frozen = true
	c.later(p.thaw)
}

func (c *chaos) network(p *process, fault func(request) fate) time.Duration {
	p.fault = fault
	return c.later(func() { p.fault = nil })
}

func (c *chaos) cutOff(p *process)     { p.stallWatch(c.network(p, partition)) }
func (c *chaos) failLists(p *process)  { c.network(p, failingLists) }
func (c *chaos) staleWatch(p *process) { p.stallWatch(c.later(func() {})) }
func (c *chaos) slowWork(p *process)   { c.during(&p.slowWork) }
func (c *chaos) slowSync(p *process)   { c.during(&p.slowSync) }
func (c *chaos) breakSync(p *process)  { c.during(&p.broken) }
func (c *chaos) outage(*process)       { c.during(&c.down) }

func (c *chaos) failWatch(p *process) {
	p.failWatch(true)
	c.later(func() { p.failWatch(false) })
}

func (c *chaos) flakyLink(p *process) {
	c.network(p, func(request) fate {
		refused := c.rng.IntN(3) == 0
		return fate{there: c.between(0, L/20), lost: refused, failed: refused}
	})
}

// hang holds one request back, and lets it arrive long after its sender has moved on.
func (c *chaos) hang(p *process) {
	skip := c.rng.IntN(6)
	c.network(p, func(request) fate {
		if skip--; skip != -1 {
			return fate{}
		}
		return fate{there: c.between(L/5, 3*L/2)}
	})
}

// restore takes the store back to now, after some time and an outage. What
// replicas did in between is then as if it had never happened.
func (c *chaos) restore(*process) {
	if c.restores++; c.restores > 1 {
		return
	}
	const outage = 2 * L
	restore := c.store.BackUp()
	c.calmAt = max(c.calmAt, c.now+outage+c.later(func() {
		c.restoring = true
		c.after(outage, func() {
			restore()
			clear(c.history)
			c.restoring = false
		})
	}))
}

func (c *chaos) slowLink(p *process) {
	longest := c.between(L/10, 3*L/2)
	c.network(p, func(request) fate { return fate{there: c.between(0, longest), back: c.between(0, longest)} })
}

func (c *chaos) lossyLink(p *process) {
	c.network(p, func(request) fate { return fate{lost: c.rng.IntN(5) == 0, lostReply: c.rng.IntN(5) == 0} })
}

// lyingLink reports failure for writes that then succeed, soon or late.
func (c *chaos) lyingLink(p *process) {
	c.network(p, func(r request) fate {
		if r.verb == "list" || c.rng.IntN(2) == 0 {
			return fate{}
		}
		return fate{failed: true, there: c.between(0, L) * time.Duration(c.rng.IntN(2))}
	})
}

func (c *chaos) stock(*process) {
	s, graceful := c.startStock(), c.rng.IntN(2) == 0
	c.later(func() { s.stop(graceful) })
}

func (c *chaos) mayDelete() bool {
	if slices.ContainsFunc(c.procs, func(p *process) bool { return !p.sawTable }) {
		return false
	}
	c.noJoinUntil = c.now + L
	return true
}

func (c *chaos) deleteOne(*process) {
	if leases := c.leases(""); len(leases) > 0 && c.mayDelete() {
		c.delete(leases[c.rng.IntN(len(leases))])
	}
}

func (c *chaos) deleteAll(*process) {
	if c.mayDelete() {
		c.delete(c.leases("")...)
	}
}
