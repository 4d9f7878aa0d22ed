// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// defaultLinger is two of knative's default lease durations.
const defaultLinger = 2 * time.Minute

// Registry has the readers of one replica.
type Registry struct {
	// share returns the ranges that are the replica's, or are about to be.
	share   func() hashrange.Set
	enabled atomic.Bool
	linger  atomic.Int64

	running               directory
	background, unmanaged *Reader
	// calls has the *Call for each label.
	calls sync.Map

	mu       sync.Mutex
	tables   map[*Table]struct{}
	handlers []*Handler
}

// NewRegistry returns one under which nothing is borrowed until Enable is called.
// Call ShareChanged whenever share has a new answer.
func NewRegistry(share func() hashrange.Set) *Registry {
	g := &Registry{share: share, tables: map[*Table]struct{}{}}
	g.background = &Reader{Role: Background, registry: g, holdings: &holdings{}}
	g.unmanaged = &Reader{Role: Unmanaged, registry: g, holdings: &holdings{}}
	g.SetLinger(defaultLinger)
	return g
}

// Enable says whether readers may borrow. That is safe only if something checks
// every key, since handlers then hear of other replicas' objects.
func (g *Registry) Enable(enabled bool) {
	g.enabled.Store(enabled)
}

// Enabled reports whether readers may borrow.
func (g *Registry) Enabled() bool {
	return g.enabled.Load()
}

// SetLinger sets Linger.
func (g *Registry) SetLinger(d time.Duration) {
	g.linger.Store(int64(d))
}

// Linger is how long a cache is to keep what nobody holds any more.
func (g *Registry) Linger() time.Duration {
	return time.Duration(g.linger.Load())
}

// Current returns the Reader of the calling goroutine.
func (g *Registry) Current() *Reader {
	l := currentLabel()
	if l == nil {
		return g.background
	}
	if r := g.running.slot(l).Load(); r != nil && r.label == l {
		return r
	}
	if r, ok := g.running.all.Load(l); ok {
		return r.(*Reader)
	}
	return g.background
}

// run calls do as r, and returns the first of its reads that failed.
func (g *Registry) run(ctx context.Context, r *Reader, do func(context.Context)) (failure error) {
	r.registry = g
	defer func() {
		if r.abandoned.Load() {
			_ = recover()
		}
		if r.starter.Load() {
			g.running.remove(r, g.unmanaged)
		} else {
			g.running.remove(r, nil)
		}
		if err := r.failure.Load(); err != nil {
			failure = *err
		}
	}()
	labelled(ctx, r.Role, func(ctx context.Context, l label) {
		r.label = l
		g.running.add(r)
		do(context.WithValue(ctx, readerKey{}, r))
	})
	return nil
}

// Serve runs a call of a webhook. The error is that of a read which failed.
func (g *Registry) Serve(ctx context.Context, do func(context.Context)) error {
	return g.pass(ctx, Request, do)
}

// Promote runs a search for the keys that were gained. The error is that of a read which failed.
func (g *Registry) Promote(do func()) error {
	return g.pass(context.Background(), Promotion, func(context.Context) { do() })
}

func (g *Registry) pass(ctx context.Context, role Role, do func(context.Context)) error {
	r := &Reader{Role: role, holdings: &holdings{}}
	defer r.holdings.close(true)
	return g.run(ctx, r, do)
}

// Lead runs what only the leader does. It reads as the background does, but its Reader Leads, as do the goroutines that it starts.
func (g *Registry) Lead(ctx context.Context, do func(context.Context)) {
	labelled(ctx, Background, func(ctx context.Context, l label) {
		g.running.all.Store(l, &Reader{Role: Background, Leads: true, registry: g, holdings: g.background.holdings})
		do(ctx)
	})
}

// StartsController notes that the calling goroutine is making a controller. If a
// run has started the goroutine, that controller is on this replica alone: its
// handlers then get every event, and what it reads is held for good. It returns the Reader.
func (g *Registry) StartsController() *Reader {
	r := g.Current()
	if r.Role == Reconcile || r.Role == Observation {
		r.starter.Store(true)
	} else if l := currentLabel(); l != nil {
		g.running.all.LoadOrStore(l, g.unmanaged)
	}
	return r
}

// ExpireBackground returns the background's loans that it has not used for a whole period, until ctx is done.
func (g *Registry) ExpireBackground(ctx context.Context, period time.Duration) {
	// There is no tick unless the period is positive.
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			g.background.holdings.trim()
			g.background.holdings.begin()
		case <-ctx.Done():
			return
		}
	}
}

// ShareChanged returns the loans of the keys that have left the share, and
// tells handlers once more of the objects that they now have cause to borrow for.
func (g *Registry) ShareChanged() {
	g.mu.Lock()
	tables := slices.Collect(maps.Keys(g.tables))
	handlers := slices.Clone(g.handlers)
	g.mu.Unlock()
	for _, t := range tables {
		t.dropLost()
	}
	for _, h := range handlers {
		// A handler may be waiting for a read.
		go h.replayGained()
	}
}
