// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// ErrExpired is why reconciles are cancelled when the Assignment runs out.
var ErrExpired = errors.New("knshard: the bucket Lease was not renewed in time")

// defaultStaleAfter is knative's default renew deadline.
const defaultStaleAfter = 40 * time.Second

// Config describes an Engine.
type Config struct {
	// Key is the shard key.
	Key hashrange.Key
	// Fixed are the ranges of fixed mode, which the caches hold by themselves.
	// Leave it empty in lease mode, and call Join.
	Fixed hashrange.Set
	// Clock times the Assignment, and runs the calls to listeners.
	Clock coordinator.Clock
	Log   *slog.Logger
	// Gated names, for the log, the controllers that wait for admission.
	Gated string
}

// Engine owns one replica's ranges. Its methods may be called from any goroutine.
type Engine struct {
	cfg Config
	// admission is written under mu, and read without it.
	admission atomic.Pointer[admission]
	// share is the same for the ranges that are wanted, warm or fixed.
	share atomic.Pointer[hashrange.Set]
	// namespaceKeys is the same for that field of the assignment.
	namespaceKeys atomic.Pointer[[]string]

	mu            sync.Mutex
	caches        caches
	subscriptions []*Subscription
	running       []*Ticket
	term          *Term
	work          workMeter
	recent        recentKeys
	// pinned are the hashes that are not to be levelled away.
	pinned hashrange.Set
	// toDivide names the controllers whose keys are Namespaces, whether or not the table does yet.
	toDivide []string
	// onShareChange are called after the share has changed.
	onShareChange []func()
	// assignment has the wanted ranges, and progress the synced ones.
	assignment protocol.Assignment
	progress   protocol.Progress
	// staleAfter is how long a cache may fail to catch up.
	staleAfter time.Duration
	// timer fires when the assignment runs out, or a cache turns stale.
	timer clock.Timer
	// wake tells the coordinator that there is news.
	wake func()
}

type admission struct {
	ranges hashrange.Set
	// until is when the timer fires.
	until time.Time
}

// over goes by the clock and not by the timer, which a process that wakes from
// a freeze may run after its workers.
func (a *admission) over(c coordinator.Clock) bool {
	return len(a.ranges) > 0 && !c.Now().Before(a.until)
}

// New returns an Engine that wants and admits nothing.
func New(cfg Config) (*Engine, error) {
	if !cfg.Key.Valid() {
		return nil, fmt.Errorf("%q is not a shard key", cfg.Key)
	}
	e := &Engine{cfg: cfg, staleAfter: defaultStaleAfter, wake: func() {}}
	e.work.slotLength = defaultStaleAfter
	e.admission.Store(&admission{})
	e.share.Store(&cfg.Fixed)
	e.namespaceKeys.Store(new([]string))
	return e, nil
}

// Join starts a coordinator, which gives the Engine its assignments from then on.
// It sets cfg's Key and Clock.
func (e *Engine) Join(cfg coordinator.Config) (*coordinator.Coordinator, error) {
	cfg.Key = e.cfg.Key
	cfg.Clock = e.cfg.Clock
	e.mu.Lock()
	defer e.mu.Unlock()
	c, err := coordinator.Start(cfg, e)
	if err == nil {
		// A replica works on behind one cache for as long as it would with no server at all.
		e.wake = c.Wake
		e.staleAfter = cfg.Timing.RenewDeadline
		e.toDivide = cfg.NamespaceKeys
		e.work.slotLength = cfg.Timing.WorkWindow() / time.Duration(len(e.work.slots))
	}
	return c, err
}

// AddCache makes admission depend on c too, while that is active. c must have
// Refresh called whenever its status changes.
func (e *Engine) AddCache(c Cache) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c.Hold(e.assignment.Cache, e.assignment.Warm)
	e.caches = append(e.caches, c)
}

// RemoveCache is for a cache that has stopped.
func (e *Engine) RemoveCache(c Cache) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Load reads the old slice with no lock.
	e.caches = slices.DeleteFunc(slices.Clone(e.caches), func(other Cache) bool { return other == c })
	e.update()
	e.wake()
}

// Refresh takes in the status of the caches.
func (e *Engine) Refresh() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.update()
	e.wake()
}

// Assign implements coordinator.Local.
func (e *Engine) Assign(a protocol.Assignment) {
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.assignment
	if !a.SameRanges(old) || !a.Until.Equal(old.Until) {
		e.replace(a)
	}
	if !a.Expected.Equal(old.Expected) {
		for _, c := range e.caches {
			c.Expect(a.Expected)
		}
	}
	e.assignment.Expected = a.Expected
	e.assignment.Urgent = a.Urgent
	e.assignment.Lapse = a.Lapse
}

// Progress implements coordinator.Local.
func (e *Engine) Progress() protocol.Progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.progress
}

func (e *Engine) replace(a protocol.Assignment) {
	old, now := e.assignment, e.cfg.Clock.Now()
	if !now.Before(old.Until) {
		// The timer may be late, and the lapse must cancel reconciles all the same.
		e.update()
	}
	// A renewal this late ends an outage, in which the caches have backed off.
	if now.Before(a.Until) && old.Until.Sub(now) < a.Until.Sub(now)/2 {
		e.caches.retry()
	}
	// The first cause stands, and an Assignment that drops every row has also run out.
	e.cancel(old.Cache.Minus(a.Cache), a.Cause)
	e.assignment = a
	if !slices.Equal(a.NamespaceKeys, old.NamespaceKeys) {
		// The ranges have other keys now, which listeners find when they are promoted again.
		e.admit(&admission{})
		e.namespaceKeys.Store(&a.NamespaceKeys)
		for _, s := range e.subscriptions {
			if slices.Contains(a.NamespaceKeys, s.name) {
				s.divide()
			}
		}
	}
	e.update()
	if !a.Cache.Equal(old.Cache) || !a.Warm.Equal(old.Warm) {
		e.changeShare(a)
		for _, s := range e.subscriptions {
			s.forgetUnwanted()
		}
		for _, c := range e.caches {
			c.Hold(a.Cache, a.Warm)
		}
		// A synced range that has become warm is so at once.
		e.update()
	}
}

// update works out what is synced and admitted, and tells the subscriptions.
func (e *Engine) update() {
	a, now := e.assignment, e.cfg.Clock.Now()
	health := e.caches.health(a.Cache, a.Warm, now, e.staleAfter)
	e.logStale(health.Progress)
	e.progress = health.Progress

	admitted := a.Admit.Intersect(health.Synced).Minus(health.HeldBack)
	lapsed := !now.Before(a.Until)
	if lapsed || len(health.Stale) > 0 {
		admitted = nil
	}
	var lapse error
	if lapsed {
		lapse = cmp.Or(a.Lapse, ErrExpired)
		e.cancel(hashrange.All(), lapse)
	}
	e.term.follow(admitted, lapse)
	next := health.turnsStale
	if !lapsed && (next.IsZero() || a.Until.Before(next)) {
		next = a.Until
	}
	e.admit(&admission{admitted, next})

	if e.timer != nil {
		e.timer.Stop()
	}
	if !next.IsZero() {
		e.timer = e.cfg.Clock.AfterFunc(next.Sub(now), e.Refresh)
	}
}

// admit replaces the admission. If the old one is over, keys may have been
// refused, so listeners hear of the gap even if the new one has the same ranges.
func (e *Engine) admit(next *admission) {
	old := e.admission.Swap(next)
	gap := old.over(e.cfg.Clock)
	for _, s := range e.subscriptions {
		if gap {
			s.change(nil)
		}
		if gap || !next.ranges.Equal(old.ranges) {
			s.change(next.ranges)
		}
	}
}

func (e *Engine) logStale(now protocol.Progress) {
	switch {
	case slices.Equal(now.Stale, e.progress.Stale):
	case len(now.Stale) > 0:
		e.cfg.Log.Error("A cache is stale: it cannot catch up with the API server. "+cmp.Or(e.cfg.Gated, "Controllers")+" start no reconcile until it has",
			"resources", now.Stale, "error", now.Err)
	default:
		e.cfg.Log.Info("Every cache has caught up")
	}
}

// Admitted returns the ranges that are admitted now.
func (e *Engine) Admitted() hashrange.Set {
	switch a := e.admission.Load(); {
	case !a.over(e.cfg.Clock):
		return a.ranges
	case a != e.admission.Load():
		// It may have been replaced in time, and then no listener hears of a gap.
		return e.Admitted()
	default:
		return nil
	}
}

// Owns reports whether keys with this hash are this replica's now. It takes no
// lock, and does not allocate.
func (e *Engine) Owns(hash uint64) bool {
	return e.cfg.Fixed.Has(hash) || e.Admitted().Has(hash)
}

// Stale names the resources whose caches cannot catch up.
func (e *Engine) Stale() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.progress.Stale
}
