// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"container/heap"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/leasetest"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	component = table.Component("sim")
	guardName = "sim.queue.00-of-01"

	// L is the lease duration.
	L = 10 * time.Second
)

var timing = protocol.Timing{LeaseDuration: L, RenewDeadline: 7 * time.Second, RetryPeriod: 2 * time.Second, DrainLimit: 4 * time.Second}

// world is a deterministic simulation. Its replicas are the shipping engine,
// coordinator and balancer; time, the network, caches and reconciles are made up. One thing
// runs at a time, in an order that follows from the seed.
type world struct {
	rng    *rand.Rand
	now    time.Duration
	events events
	serial int

	store *leasetest.Store
	// quota, if set, is how many Leases there may be.
	quota int
	// timing, guards and weather are given to the processes that start.
	timing          protocol.Timing
	guards          []string
	weather         func(request) fate
	slow            slowness
	down, restoring bool
	// capacity is that of the processes that start, or 0. readTime, if set, is how long a read takes.
	capacity int64
	readTime time.Duration

	points    balance.Points
	procs     []*process
	stocks    []*stock
	history   []lastOwner // by point
	deletions []*deletion
	// announced are the Events of all replicas.
	announced []protocol.Event
	// verbose prints the replicas' logs.
	verbose bool
}

type lastOwner struct {
	owner *process
	at    time.Duration
	// deaths counts the replicas that have been killed since, while they had the point or were about to.
	deaths int
}

// violation is the panic that ends a failed run.
type violation string

func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)))
}

// simulate plays script in a new world, and returns what went wrong, if anything.
func simulate(seed uint64, verbose bool, script func(*world)) (failure violation) {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), store: leasetest.NewStore(), timing: timing, guards: []string{guardName}, verbose: verbose}
	weights := map[uint64]int{}
	for i := range 120 {
		weights[hashrange.Hash(fmt.Sprintf("tenant-%03d", i))] = 10
	}
	w.points = balance.NewPoints(weights)
	w.setSize(small)
	w.history = make([]lastOwner, len(w.points))
	w.store.Now = func() time.Time { return epoch.Add(w.now) }
	w.store.Changed = func(l *coordinationv1.Lease, deleted bool) {
		for _, p := range w.procs {
			p.watchEvent(l, deleted)
		}
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			failure = r
		default:
			panic(r)
		}
	}()
	script(w)
	return ""
}

// The sizes of objects. Large ones make most moves warm.
const small, large = 4000, 1 << 20

func (w *world) setSize(bytes int64) {
	for i, p := range w.points {
		w.points[i].Bytes = int64(p.Objects) * bytes
	}
}

func (w *world) isDown() bool {
	return w.down || w.restoring
}

type event struct {
	at     time.Duration
	serial int
	run    func()
	// index is its place in the heap, or -1 once it has left that.
	index int
}

type events []*event

func (e events) Len() int { return len(e) }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}

func (e events) Swap(i, j int) {
	e[i], e[j] = e[j], e[i]
	e[i].index, e[j].index = i, j
}

func (e *events) Push(x any) {
	x.(*event).index = len(*e)
	*e = append(*e, x.(*event))
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e, last.index = (*e)[:len(*e)-1], -1
	return last
}

func (w *world) after(d time.Duration, run func()) *event {
	w.serial++
	e := &event{at: w.now + max(d, 0), serial: w.serial, run: run}
	heap.Push(&w.events, e)
	return e
}

// cancel reports whether e had yet to run.
func (w *world) cancel(e *event) bool {
	pending := e.index >= 0
	if pending {
		heap.Remove(&w.events, e.index)
	}
	return pending
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rng.Int64N(int64(most-least)+1))
}

// run goes on for limit or until done, checking after every step.
func (w *world) run(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(*event)
		w.now = e.at
		e.run()
		w.checkOneOwner()
		if done() {
			return true
		}
	}
	w.now = end
	return done()
}

func (w *world) runFor(d time.Duration) {
	w.run(d, func() bool { return false })
}

func (w *world) runUntil(what string, limit time.Duration, done func() bool) {
	if !done() && !w.run(limit, done) {
		w.failf("%v passed, and still not: %s", limit, what)
	}
}

// checkOneOwner is the first guarantee. A frozen process counts for what it
// would admit, but not for what it was running.
func (w *world) checkOneOwner() {
	admitted := make([]hashrange.Set, len(w.procs))
	for i, p := range w.procs {
		admitted[i] = p.engine.Admitted()
	}
	for i, p := range w.procs {
		for j, other := range w.procs {
			if i == j {
				continue
			}
			if both := admitted[i].Intersect(admitted[j]); !both.Empty() {
				w.failf("two owners: %s and %s both admit %v", p.name, other.name, both)
			}
			if !p.dividesNamespaces() && other.dividesNamespaces() && admitted[i].Has(clusterScoped) && !admitted[j].Empty() {
				w.failf("two owners: %s admits every Namespace, and %s those of its rows", p.name, other.name)
			}
			if both := p.promoted.Intersect(admitted[j]); !both.Empty() && p.awake() {
				w.failf("two owners: %s admits %v, for which %s is promoted", other.name, both, p.name)
			}
			for _, r := range p.running {
				if !p.frozen && admitted[j].Has(w.points[r.point].Hash) && r.ctx.Err() == nil {
					w.failf("two owners: %s admits a key that %s is reconciling", other.name, p.name)
				}
			}
		}
		for _, s := range w.stocks {
			if s.reconciling() && (!admitted[i].Empty() || !p.frozen && p.busy()) {
				w.failf("two owners: %s is reconciling beside %s", p.name, s.name)
			}
		}
	}
}

// owned reports whether every hash is admitted somewhere.
func (w *world) owned() bool {
	var all hashrange.Set
	for _, p := range w.procs {
		all = all.Union(p.engine.Admitted())
	}
	return all.Equal(hashrange.All())
}

func (w *world) level() bool {
	mean := float64(w.points.Total().Objects) / float64(len(w.procs))
	return w.owned() && !slices.ContainsFunc(w.procs, func(p *process) bool {
		load := float64(balance.Measure("", p.engine.Admitted(), w.points).Load.Objects)
		return load > 1.15*mean || load < 0.75*mean
	})
}

// settled starts n replicas, and runs until they are level and quiet.
func (w *world) settled(n int) []*process {
	for range n {
		w.start()
		w.runFor(100 * time.Millisecond)
	}
	w.runUntil("level", 3*w.timing.LeaseDuration, w.level)
	w.runFor(w.timing.LeaseDuration)
	return slices.Clone(w.procs)
}

func (w *world) leases(role string) []coordinationv1.Lease {
	list, _ := w.store.List(context.Background(), metav1.ListOptions{})
	return slices.DeleteFunc(list.Items, func(l coordinationv1.Lease) bool { return role != "" && l.Labels[table.RoleLabel] != role })
}

func (w *world) delete(leases ...coordinationv1.Lease) {
	for _, l := range leases {
		_ = w.store.Delete(context.Background(), l.Name, metav1.DeleteOptions{})
	}
}

func (w *world) deleteTable() {
	w.delete(w.leases(table.RoleTable)...)
}

// edit sets an annotation of the first Lease with the role, as a person might.
func (w *world) edit(role, annotation, text string) {
	if leases := w.leases(role); len(leases) > 0 {
		l := leases[0].DeepCopy()
		l.Annotations[annotation] = text
		_, _ = w.store.Update(context.Background(), l, metav1.UpdateOptions{})
	}
}

func (w *world) table() table.Table {
	t, err := table.Decode(w.leases(table.RoleTable)[0].Annotations[table.TableAnnotation])
	if err != nil {
		w.failf("%v", err)
	}
	return t
}
