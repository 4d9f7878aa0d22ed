// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package gate decides which keys may start a reconcile, and keeps track of
// the reconciles that are running.
package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/knshard/knshard/internal/hashrange"
)

// ErrExpired is why reconciles are cancelled when the gate's time runs out.
var ErrExpired = errors.New("knshard: the bucket Lease was not renewed in time")

// Clock is monotonic time.
type Clock interface {
	Now() time.Time
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// Gate admits keys by their hash. It starts closed.
type Gate struct {
	clock Clock

	mu        sync.Mutex
	open      hashrange.Set
	until     time.Time
	stopTimer func() bool
	running   []*Ticket
	drained   func()
}

// New returns a closed Gate. It calls drained when a reconcile that is no
// longer admitted returns.
func New(clock Clock, drained func()) *Gate {
	return &Gate{clock: clock, drained: drained, stopTimer: func() bool { return false }}
}

// Open admits exactly the ranges in open, until the given time. Reconciles that
// are running then are cancelled. It returns the ranges that were not admitted
// a moment ago, whose keys may have been skipped.
func (g *Gate) Open(open hashrange.Set, until time.Time) (opened hashrange.Set) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	before := g.admitted(now)
	if !until.Equal(g.until) {
		g.stopTimer()
		g.stopTimer = g.clock.AfterFunc(until.Sub(now), g.expire)
	}
	g.open, g.until = open, until
	return g.admitted(now).Minus(before)
}

// Close stops admitting the ranges. Running reconciles go on.
func (g *Gate) Close(ranges hashrange.Set) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = g.open.Minus(ranges)
}

// admitted goes by the clock and not by the timer, which a process that wakes
// from a freeze may run after its workers.
func (g *Gate) admitted(now time.Time) hashrange.Set {
	if !now.Before(g.until) {
		return nil
	}
	return g.open
}

func (g *Gate) expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.clock.Now().Before(g.until) {
		g.cancel(hashrange.All(), ErrExpired)
	}
}

// Admitted returns the ranges that are admitted now.
func (g *Gate) Admitted() hashrange.Set {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted(g.clock.Now())
}

// Admits reports whether hash is admitted now. It does not allocate.
func (g *Gate) Admits(hash uint64) bool {
	return g.Admitted().Has(hash)
}

// Ticket stands for one running reconcile.
type Ticket struct {
	gate   *Gate
	hash   uint64
	key    string
	cancel context.CancelCauseFunc
}

// Enter starts a reconcile of key, if its hash is admitted, and gives it a
// context that the gate can cancel. Otherwise the Ticket is nil.
func (g *Gate) Enter(ctx context.Context, hash uint64, key string) (context.Context, *Ticket) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.admitted(g.clock.Now()).Has(hash) {
		return ctx, nil
	}
	t := &Ticket{gate: g, hash: hash, key: key}
	ctx, t.cancel = context.WithCancelCause(ctx)
	g.running = append(g.running, t)
	return ctx, t
}

// Leave ends the reconcile. Its context stays alive, as under stock knative,
// for work that the reconciler left to a goroutine.
func (t *Ticket) Leave() {
	g := t.gate
	g.mu.Lock()
	g.running = slices.DeleteFunc(g.running, func(other *Ticket) bool { return other == t })
	awaited := !g.open.Has(t.hash)
	g.mu.Unlock()
	if awaited {
		g.drained()
	}
}

// Running returns the keys in ranges that are being reconciled.
func (g *Gate) Running(ranges hashrange.Set) (keys []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range g.running {
		if ranges.Has(t.hash) {
			keys = append(keys, t.key)
		}
	}
	return keys
}

// Cancel stops admitting the ranges, and cancels the reconciles running in them.
func (g *Gate) Cancel(ranges hashrange.Set, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = g.open.Minus(ranges)
	g.cancel(ranges, cause)
}

func (g *Gate) cancel(ranges hashrange.Set, cause error) {
	for _, t := range g.running {
		if ranges.Has(t.hash) {
			t.cancel(cause)
		}
	}
}

// SystemClock is the Clock of the machine.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// AfterFunc implements Clock.
func (SystemClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}
