// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Ticket stands for one running reconcile.
type Ticket struct {
	subscription *Subscription
	key          types.NamespacedName
	hash         uint64
	cancel       context.CancelCauseFunc
	// detach ends the tie between its context and that of the caller.
	detach func() bool
	// told is how many changes the listener had been told of at the start.
	told  int
	began time.Time
	// CatchingUp is for the caller to set, if the key came up only because it was
	// gained. Such work is no part of the load, or one move would call for the next.
	CatchingUp bool
}

// Enter starts a reconcile of key, if its hash is admitted, and gives it a
// context that the Engine can cancel. Otherwise the Ticket is nil, and a key
// that is wanted here is enqueued again once it is admitted.
func (s *Subscription) Enter(ctx context.Context, key types.NamespacedName, hash uint64) (context.Context, *Ticket) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if !s.admits(key, hash) {
		return ctx, nil
	}
	t := &Ticket{subscription: s, key: key, hash: hash, told: s.told, began: e.cfg.Clock.Now()}
	ctx, t.cancel, t.detach = Detachable(ctx)
	e.running = append(e.running, t)
	// The reconcile of a cluster-scoped key may start controllers and goroutines, which nothing would stop.
	if e.isClusterScoped(hash) {
		e.pin(hash)
	}
	return ctx, t
}

func (e *Engine) isClusterScoped(hash uint64) bool {
	return e.cfg.Key == hashrange.Namespace && hash == hashrange.Hash("")
}

// Admits is Enter for a key that is not to start yet.
func (s *Subscription) Admits(key types.NamespacedName, hash uint64) bool {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	return s.admits(key, hash)
}

// Defer has a key that is wanted here enqueued once it is admitted, and no Promote is running.
func (s *Subscription) Defer(key types.NamespacedName, hash uint64) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	s.skip(key, hash)
}

func (s *Subscription) admits(key types.NamespacedName, hash uint64) bool {
	e := s.engine
	clusterScoped := e.isClusterScoped(hash)
	// The caller has placed the key just before it went to its namespace.
	if clusterScoped && slices.Contains(e.NamespaceKeys(), s.name) {
		s.skip(key, hashrange.Hash(key.Name))
		return false
	}
	if !e.Admitted().Has(hash) {
		if clusterScoped && slices.Contains(e.toDivide, s.name) {
			s.undivided.Insert(key.Name)
		}
		s.skip(key, hash)
		return false
	}
	return true
}

// Detachable returns a context that ends with parent until detach is called. A plain child that is never cancelled would leak.
func Detachable(parent context.Context) (ctx context.Context, cancel context.CancelCauseFunc, detach func() bool) {
	ctx, cancel = context.WithCancelCause(context.WithoutCancel(parent))
	return ctx, cancel, context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
}

// Leave ends the reconcile. Its context stays alive, as under stock knative,
// for work that the reconciler left to a goroutine. Set skipped if the
// reconciler refused the key as not its own.
func (t *Ticket) Leave(skipped bool) {
	t.detach()
	s, e := t.subscription, t.subscription.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running = slices.DeleteFunc(e.running, func(other *Ticket) bool { return other == t })
	if now := e.cfg.Clock.Now(); !skipped {
		took := now.Sub(t.began)
		e.work.add(now, e.cfg.Key.Bin(t.hash), took, t.CatchingUp)
		e.work.occupy(now, s.name, took/time.Duration(max(s.listener.Workers(), 1)))
	}
	if !skipped && !t.CatchingUp {
		e.recent.add(t.key, t.hash)
	}
	admitted := e.Admitted().Has(t.hash)
	if !admitted {
		e.wake() // A drain may be waiting.
	}
	// The reconciler's own check of the key can be before a promotion, or after the end of admission.
	if skipped && (!admitted || t.told != s.changes) {
		s.skip(t.key, t.hash)
	}
}

// Busy implements coordinator.Local. It names the keys that are being
// reconciled, and then any demotion that has not returned.
func (e *Engine) Busy(ranges hashrange.Set) (busy []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.running {
		if ranges.Has(t.hash) {
			busy = append(busy, cache.NamespacedNameAsObjectName(t.key).String())
		}
	}
	for _, s := range e.subscriptions {
		if slices.ContainsFunc(s.demotions, func(d demotion) bool { return d.ranges.Overlaps(ranges) }) {
			busy = append(busy, "Demote of "+s.name)
		}
	}
	if e.term.holdsUp(ranges) {
		busy = append(busy, "the leader's work")
	}
	return busy
}

// Cancel implements coordinator.Local.
func (e *Engine) Cancel(ranges hashrange.Set, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cancel(ranges, cause)
	if e.term.holdsUp(ranges) {
		e.term.lose(cause)
	}
}

func (e *Engine) cancel(ranges hashrange.Set, cause error) {
	for _, t := range e.running {
		if ranges.Has(t.hash) {
			t.cancel(cause)
		}
	}
}
