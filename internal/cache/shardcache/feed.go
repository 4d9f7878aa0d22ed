// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// feed keeps the cache equal to what is to be held. It is the loop that joins the
// other parts. Their state belongs to its goroutine, unless they have a lock.
type feed struct {
	sink     *sink
	progress *progress
	loans    *loans
	reads    *reads
	watcher  *watcher
	keeper   keeper
	proof    proof
	floor    floor
	flushes  flushes
	presence presence
	reporter reporter
	// unannounced are ranges that were read, and wait for a watch to open.
	unannounced hashrange.Set
}

func newFeed(cfg *Config) *feed {
	changed, running := wake.New(), &sync.WaitGroup{}
	source := newSource(cfg, changed)
	f := &feed{
		sink: &sink{
			cfg: cfg, outlet: newOutlet(), ledger: newLedger(cfg.Key), views: newViews(cfg.always()),
			hooks: &evictionHooks{returned: changed}, transformer: &transformer{}, undecodable: map[types.NamespacedName]omission{}, inferred: inferences{},
		},
		progress: &progress{changed: changed},
		loans:    newLoans(changed, cfg.Readers.Linger),
		reads:    &reads{source: source, running: running, deliveries: make(chan delivery)},
		watcher:  &watcher{source: source, running: running, reopens: flowcontrol.NewTokenBucketPassiveRateLimiter(reopensPerSecond, reopenBurst)},
		reporter: newReporter(source),
		flushes:  flushes{asked: make(chan *flush)},
	}
	f.presence = presence{sink: f.sink, progress: f.progress}
	f.chooseKeeper(false)
	return f
}

func (f *feed) run(ctx context.Context) {
	defer f.watcher.close()
	for ctx.Err() == nil {
		supportChanged := f.reporter.followMode()
		f.plan(ctx)
		f.await(ctx, supportChanged)
	}
}

// plan starts whatever is missing: an eviction, a read, a proof, a watch.
func (f *feed) plan(ctx context.Context) {
	w := f.watcher
	if f.progress.hurry.Swap(false) {
		f.reads.shareRetry.reset()
		f.reads.loanRetry.reset()
		w.retry.reset()
	}
	if f.loans.hurry.Swap(false) {
		f.reads.loanRetry.due = nil
	}
	f.sink.inferred.prune(w.position.oldest())
	// A read that a failed watch calls for shares that watch's back-off.
	f.planShare(ctx, f.reads.shareIsFree() && w.retry.due == nil)
	f.keeper.plan(ctx)
	f.floor.settle(ctx, f.sink, &w.position, f.progress)
	f.planProof(ctx)
	f.planFlushes(ctx)
	w.plan(ctx, cmp.Or(f.proof.version, f.floor.target(&w.position), f.flushes.target(), f.expectation()), !f.unannounced.Empty())
	f.progress.setObstacle(f.obstacle())
	f.announce(ctx)
}

// obstacle says what ranges that are not synced wait for. It is empty if that is only the stock informer.
func (f *feed) obstacle() string {
	switch {
	case !f.reads.shareIsFree():
		return "the read has not ended"
	case !f.proof.ranges.Empty():
		return "the API server has not confirmed that the cache is current"
	case !f.sink.hooks.idle():
		return "a function that was given to OnEviction has not returned"
	case !f.watcher.isFollowing():
		return "the watch has not started"
	}
	return ""
}

// planShare evicts what is no longer to be held, and begins a read of the share if it may.
func (f *feed) planShare(ctx context.Context, mayRead bool) {
	own, gained := f.progress.wanted(mayRead)
	h := f.hold(ctx, own)
	position := &f.watcher.position
	if h.cached.Empty() {
		f.caughtUp()
	}
	if f.floor.silent && mayRead && f.progress.impatient.Swap(false) {
		gained = gained.Union(f.floor.lagging.Intersect(position.known()))
	}
	f.reads.again = f.reads.again.Union(gained).Intersect(h.cached)
	f.unannounced = f.unannounced.Intersect(h.cached).Minus(gained)
	if !mayRead {
		if f.reads.shareIsFree() && f.watcher.retry.due == nil {
			f.progress.changed.Raise() // The read that stood in the way has just been cancelled.
		}
		return
	}
	// Readers rely on what is complete, so that must be watched again before the cache counts as caught up.
	urgent := h.share.Union(f.sink.views.Load().complete)
	if h.byName || f.sink.outlet.first != nil {
		urgent = h.cached
	}
	if missing := urgent.Minus(position.known()).Union(f.reads.again); !missing.Empty() {
		f.reads.source.noteCached(f.sink.ledger)
		f.reads.beginShare(ctx, missing, position.newest(), f.planRoute(missing))
	}
}

// hold has every part take in what is to be held now.
func (f *feed) hold(ctx context.Context, own hashrange.Set) (h extent) {
	s, old := f.sink, f.sink.extent
	f.loans.with(func(borrowed hashrange.Set, names bool) {
		h = newExtent(s.cfg.Key, own.Union(s.cfg.always()), borrowed, names)
		if !h.equal(old) || h.byName != old.byName {
			s.views.update(func(v *view) { v.narrow(h) })
		}
	})
	if !h.share.Equal(old.share) || !h.cached.Covers(old.cached) || old.byName && !h.byName {
		f.reads.source.noteCached(s.ledger)
		f.reads.narrow(h.cached)
		f.watcher.position.narrow(h.cached)
		s.hold(ctx, h, f.loans)
		s.cfg.Changed()
	}
	s.extent = h
	if h.byName != old.byName {
		f.chooseKeeper(h.byName)
	}
	return h
}

func (f *feed) chooseKeeper(named bool) {
	f.reads.narrow(nil)
	f.watcher.close()
	f.reads.source.unfiltered.Store(named)
	f.sink.directory = nil
	base := byRange{sink: f.sink, reads: f.reads, position: &f.watcher.position, loans: f.loans}
	f.keeper = &base
	if named {
		f.keeper = newByName(base)
		// Any read fills the directory.
		f.reads.again = f.reads.again.Union(anchor)
		f.unannounced = f.unannounced.Minus(anchor)
	}
}

// announce makes the ranges that were read synced, once a watch follows them. It
// waits for eviction hooks, or one could forget the state of a key that is back.
func (f *feed) announce(ctx context.Context) {
	if f.unannounced.Empty() || !f.watcher.isFollowing() || !f.sink.hooks.idle() || !f.flush(ctx) {
		return
	}
	f.sink.views.update(func(v *view) {
		v.complete = v.complete.Union(f.unannounced)
		if f.unannounced.Has(anchor[0].First) {
			v.directory = f.sink.directory
		}
	})
	f.progress.filled(f.unannounced)
	f.unannounced = nil
	f.sink.cfg.Changed()
}

// flush waits until the cache is at the watcher's position.
func (f *feed) flush(ctx context.Context) bool {
	f.sink.outlet.version = f.watcher.position.resume
	return f.sink.barrier(ctx)
}

// caughtUp is for when the watch has proved healthy. It reports whether that is news.
func (f *feed) caughtUp() bool {
	w := f.watcher
	// A loan can be read and watched while the rest is still to be read again.
	if !w.behind() || !w.position.known().Covers(f.sink.views.Load().complete) {
		return false
	}
	w.lag = lag{}
	f.presence.served()
	f.progress.setFailure(nil, w.lag.since)
	f.sink.cfg.Changed()
	return true
}
