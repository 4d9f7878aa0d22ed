// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/gate"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/lease"
)

// process is one replica. Its loop is a coroutine that yields whenever it would block.
type process struct {
	link
	caches

	w       *world
	name    string
	rate    float64
	replica *lease.Replica
	gate    *gate.Gate
	wake    lease.Signal
	logs    *observer.ObservedLogs
	exitErr error

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	// waits numbers each block, so that a late reply or timer cannot end the next.
	waits    int
	sleeping bool

	dead, frozen, leaving bool
	deferred              []func()

	running []*reconcile
	// slowWork makes reconciles outlast the drain limit.
	slowWork bool
}

type reconcile struct {
	ctx   context.Context
	point int
}

// killed unwinds the coroutine of a process that is gone.
type killed struct{}

func (w *world) start(configure ...func(*lease.Config)) *process {
	w.serial++
	p := &process{w: w, name: fmt.Sprintf("p%07d", w.serial), rate: []float64{0.95, 1, 1.05}[w.rng.IntN(3)], wake: make(lease.Signal, 1)}
	p.link.p, p.caches.p = p, p
	p.readAt = make([]time.Duration, len(w.points))
	p.gate = gate.New(p, p.wake.Raise)
	core, logs := observer.New(zap.WarnLevel)
	log := zap.New(core)
	if p.logs = logs; w.verbose {
		log = log.WithOptions(zap.WrapCore(func(c zapcore.Core) zapcore.Core {
			return zapcore.NewTee(c, zap.NewExample().Core())
		}), zap.Fields(zap.String("process", p.name)), zap.Hooks(func(zapcore.Entry) error {
			_, err := fmt.Println("  at", w.now)
			return err
		}))
	}
	cfg := lease.Config{
		Component: component, Key: hashrange.Namespace, Timing: timing, Pod: p.name, Guards: w.guards,
		Store: &p.link, Caches: &p.caches, Gate: p.gate, Listener: silent{}, Clock: p, Log: log.Sugar(), Wake: p.wake,
		NewSuffix: func() string { w.serial++; return fmt.Sprintf("%07d", w.serial) },
	}
	for _, f := range configure {
		f(&cfg)
	}
	p.replica = lease.New(cfg)
	p.resume, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		p.yield = yield
		p.exitErr = p.replica.Run(context.Background())
	})
	w.procs = append(w.procs, p)
	p.after(0, p.step)
	p.after(0, p.work)
	return p
}

// after runs f inside the process: late if that is frozen, and never if it is dead.
func (p *process) after(d time.Duration, f func()) {
	p.w.after(d, func() { p.do(f) })
}

func (p *process) do(f func()) {
	switch {
	case p.dead:
	case p.frozen:
		p.deferred = append(p.deferred, f)
	default:
		f()
		for p.sleeping && len(p.wake) > 0 && !p.dead {
			p.step()
		}
	}
}

func (p *process) step() {
	p.waits++
	if _, running := p.resume(); !running {
		p.kill()
	}
}

// waker returns a function that ends the next block, if that is still on.
func (p *process) waker() func() {
	waits := p.waits
	return func() {
		if waits == p.waits {
			p.step()
		}
	}
}

func (p *process) block() {
	if !p.yield(struct{}{}) {
		panic(killed{})
	}
}

func (p *process) kill() {
	p.dead = true
	p.w.procs = slices.DeleteFunc(p.w.procs, func(other *process) bool { return other == p })
	p.stop()
}

func (p *process) terminate() {
	p.leaving = true
	p.after(0, p.replica.Leave)
}

// thaw lets a worker run first, before any timer has had the chance to stop it.
func (p *process) thaw() {
	if p.dead || !p.frozen {
		return
	}
	p.frozen = false
	p.reconcile()
	deferred := p.deferred
	p.deferred = nil
	for _, f := range deferred {
		p.do(f)
	}
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (p *process) Now() time.Time {
	return epoch.Add(time.Duration(float64(p.w.now) * p.rate))
}

// real converts a duration on the process's clock, and rounds it up.
func (p *process) real(d time.Duration) time.Duration {
	return time.Duration(float64(d)/p.rate) + 2
}

func (p *process) AfterFunc(d time.Duration, f func()) func() bool {
	stopped := false
	p.after(p.real(d), func() {
		if !stopped {
			f()
		}
	})
	return func() bool { stopped = true; return true }
}

func (p *process) Sleep(_ context.Context, d time.Duration, wake <-chan struct{}) {
	if len(wake) == 0 {
		p.after(p.real(d), p.waker())
		p.sleeping = true
		p.block()
		p.sleeping = false
	}
	if len(wake) > 0 {
		<-wake
	}
}

func (p *process) work() {
	p.reconcile()
	p.after(p.w.between(0, L/10), p.work)
}

// reconcile tries one key, and checks the third guarantee for all that are admitted.
func (p *process) reconcile() {
	w := p.w
	admitted := p.gate.Admitted()
	for i, point := range w.points {
		if !admitted.Has(point.Hash) {
			continue
		}
		if last := w.history[i]; !p.filled.Has(point.Hash) || last.name != p.name && last.at > p.readAt[i] {
			w.failf("stale cache: %s admits a key that it has not read since it won it", p.name)
		}
		w.history[i] = lastOwner{p.name, w.now}
	}

	r := &reconcile{point: w.rng.IntN(len(w.points))}
	var ticket *gate.Ticket
	if r.ctx, ticket = p.gate.Enter(context.Background(), w.points[r.point].Hash, "key"); ticket == nil {
		return
	}
	p.running = append(p.running, r)
	longest := L / 5
	if p.slowWork {
		longest = 3 * L
	}
	p.after(w.between(0, longest), func() {
		p.running = slices.DeleteFunc(p.running, func(other *reconcile) bool { return other == r })
		ticket.Leave()
	})
}

func (p *process) busy() bool {
	return slices.ContainsFunc(p.running, func(r *reconcile) bool { return r.ctx.Err() == nil })
}

// caches stand in for the informers.
type caches struct {
	p            *process
	held, filled hashrange.Set
	reads        []*hashrange.Set
	// readAt is when each point's latest read began.
	readAt   []time.Duration
	mostHeld int

	slowSync, broken    bool
	surveying, surveyed bool
}

func (c *caches) Hold(ranges hashrange.Set) {
	w := c.p.w
	gained, began := ranges.Minus(c.held), w.now
	c.held, c.filled = ranges, c.filled.Intersect(ranges)
	c.mostHeld = max(c.mostHeld, balance.Measure("", ranges, w.points).Load)
	for _, read := range c.reads {
		*read = read.Intersect(ranges)
	}
	c.reads = append(c.reads, &gained)

	var finish func()
	finish = func() {
		c.p.wake.Raise()
		if !gained.Empty() && (c.broken || w.down) {
			c.p.after(time.Second, finish)
			return
		}
		c.reads = slices.DeleteFunc(c.reads, func(read *hashrange.Set) bool { return read == &gained })
		c.filled = c.filled.Union(gained)
		for i, point := range w.points {
			if gained.Has(point.Hash) {
				c.readAt[i] = began
			}
		}
	}
	longest := 200 * time.Millisecond
	if c.slowSync {
		longest = 2 * L
	}
	c.p.after(w.between(0, longest), finish)
}

func (c *caches) Synced() (hashrange.Set, error) {
	if c.broken && !c.filled.Equal(c.held) {
		return c.filled, errors.New("forbidden")
	}
	return c.filled, nil
}

func (c *caches) Load(ranges hashrange.Set) (points balance.Points, largest string) {
	for _, r := range ranges.Intersect(c.filled) {
		points = append(points, c.p.w.points.In(r)...)
	}
	return points, "largest"
}

func (c *caches) Survey() (balance.Points, bool) {
	if c.surveyed {
		c.surveying, c.surveyed = false, false
		return c.p.w.points, true
	}
	if !c.surveying {
		c.surveying = true
		c.p.after(100*time.Millisecond, func() { c.surveyed = true; c.p.wake.Raise() })
	}
	return nil, false
}

func (*caches) Fallback() bool { return false }

type silent struct{}

func (silent) Admitted(hashrange.Set) {}
func (silent) Lost(hashrange.Set)     {}
func (silent) Drained(time.Duration)  {}
func (silent) Filled(time.Duration)   {}
func (silent) Fenced()                {}
func (silent) RenewalFailed()         {}
