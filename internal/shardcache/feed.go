// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/hashrange"
)

// feed keeps the cache equal to the claimed ranges. Apart from the claim and
// the ledger, its state belongs to the goroutine in run.
type feed struct {
	sink
	source  source
	claim   *claim
	onError func(context.Context, error)
	running sync.WaitGroup

	cached   hashrange.Set // where the cache may have objects
	position position
	stream   *stream
	read     *read
	// unannounced are ranges that were read, and wait for a watch to open.
	unannounced hashrange.Set

	watchPause, readPause pause
	lastWarning           time.Time
}

// read is a list in progress.
type read struct {
	ranges hashrange.Set
	cancel context.CancelFunc
	pages  chan []runtime.Object
	// version and err are set when pages is closed.
	version string
	err     error
}

func newFeed(cfg *Config) *feed {
	return &feed{
		sink:       sink{cfg: cfg, events: make(chan watch.Event), ledger: ledger{entries: map[types.NamespacedName]entry{}}},
		source:     source{cfg: cfg},
		claim:      newClaim(cfg.always()),
		watchPause: pause{limit: time.Second},
		readPause:  pause{limit: 3 * time.Second},
	}
}

func (f *feed) run(ctx context.Context) {
	defer f.closeStream()
	for ctx.Err() == nil {
		_, supportChanged := f.source.filters()
		f.plan(ctx)
		f.await(ctx, supportChanged)
	}
}

// plan starts whatever is missing: an eviction, a read, a watch.
func (f *feed) plan(ctx context.Context) {
	canRead := f.read == nil && f.readPause.over == nil
	wanted, unread := f.claim.wanted(canRead)

	if lost := f.cached.Minus(wanted); !lost.Empty() {
		f.claim.narrow(wanted)
		f.evict(ctx, lost)
	}
	f.cached = wanted
	f.position.ranges = f.position.ranges.Intersect(wanted).Minus(unread)
	f.unannounced = f.unannounced.Intersect(f.position.ranges)

	if f.read != nil {
		if f.read.ranges = f.read.ranges.Intersect(wanted); f.read.ranges.Empty() {
			f.read.cancel()
		}
	} else if missing := wanted.Minus(f.position.ranges); canRead && !missing.Empty() {
		f.beginRead(ctx, missing)
	}

	watched := f.position.ranges
	if f.stream != nil && (watched.Empty() || f.stream.sent != f.source.scope(watched)) {
		f.closeStream()
	}
	if f.stream != nil {
		// In fallback one watch serves any ranges.
		f.stream.ranges = watched
	} else if !watched.Empty() && f.watchPause.over == nil {
		f.openStream(ctx)
	}
}

// await forwards events and pages until there is cause to plan again.
func (f *feed) await(ctx context.Context, supportChanged <-chan struct{}) {
	var events <-chan watch.Event
	if f.stream != nil {
		events = f.stream.ResultChan()
	}
	var pages <-chan []runtime.Object
	if f.read != nil {
		pages = f.read.pages
	}
	for {
		select {
		case event, open := <-events:
			if open && event.Type != watch.Error {
				f.forward(ctx, event)
				continue
			}
			f.endStream(ctx, event)
		case page, open := <-pages:
			if open {
				f.fill(ctx, page, f.read.ranges)
				continue
			}
			f.endRead(ctx)
		case <-f.watchPause.over:
			f.watchPause.over = nil
		case <-f.readPause.over:
			f.readPause.over = nil
		case <-f.claim.moved:
		case <-supportChanged:
		case <-ctx.Done():
		}
		return
	}
}

func (f *feed) forward(ctx context.Context, event watch.Event) {
	obj, ok := event.Object.(metav1.Object)
	if !ok {
		return
	}
	version := obj.GetResourceVersion()
	if event.Type == watch.Bookmark {
		f.send(ctx, event)
	} else if hash := f.cfg.Key.Hash(obj); f.source.keep(hash, f.stream.ranges, f.stream.sent) &&
		f.position.ranges.Has(hash) && !f.position.seen(hash, version) {
		f.apply(ctx, event, obj, hash)
	}
	f.position.advance(version)
	f.watchPause.reset()
}

func (f *feed) beginRead(ctx context.Context, ranges hashrange.Set) {
	ctx, cancel := context.WithCancel(ctx)
	r := &read{ranges: ranges, cancel: cancel, pages: make(chan []runtime.Object)}
	f.read = r
	f.reads++
	f.running.Go(func() {
		defer close(r.pages)
		defer cancel()
		r.version, r.err = f.source.read(ctx, ranges, func(page []runtime.Object) {
			select {
			case r.pages <- page:
			case <-ctx.Done():
			}
		})
	})
}

func (f *feed) endRead(ctx context.Context) {
	r := f.read
	f.read = nil
	switch {
	case r.ranges.Empty() || ctx.Err() != nil: // cancelled, so pages may be missing
	case r.err != nil:
		f.readPause.start()
		f.fail(ctx, r.err)
	default:
		f.readPause.reset()
		f.sweep(ctx, r.ranges)
		f.position.join(r.ranges, r.version)
		f.unannounced = f.unannounced.Union(r.ranges)
		f.closeStream()
	}
}

func (f *feed) openStream(ctx context.Context) {
	var err error
	if f.stream, err = f.source.watch(ctx, f.position.ranges, f.position.resume); err != nil {
		f.watchFailed(ctx, err)
		return
	}
	if f.unannounced.Empty() {
		return
	}
	f.version = f.position.resume
	if f.barrier(ctx) {
		f.claim.filled(f.unannounced)
		f.unannounced = nil
		f.cfg.Changed()
	}
}

func (f *feed) endStream(ctx context.Context, last watch.Event) {
	short := time.Since(f.stream.opened) < time.Second
	f.closeStream()
	switch {
	case last.Type == watch.Error:
		f.watchFailed(ctx, fmt.Errorf("watching %s: %w", f.cfg.Name, apierrors.FromObject(last.Object)))
	case short:
		f.watchPause.start()
	default:
		f.watchPause.reset()
	}
}

func (f *feed) watchFailed(ctx context.Context, err error) {
	f.watchPause.start()
	// The next server may not be the same kind as the last.
	f.source.doubt()
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		f.position, f.unannounced = position{}, nil
		return
	}
	f.fail(ctx, err)
}

func (f *feed) closeStream() {
	if f.stream != nil {
		f.stream.Stop()
		f.stream = nil
	}
}

func (f *feed) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if f.onError != nil {
		f.onError(ctx, err)
	}
	if f.claim.failed(err) {
		f.cfg.Changed()
	}
	if now := time.Now(); now.Sub(f.lastWarning) > time.Minute {
		f.lastWarning = now
		f.cfg.Log().Warnw("A sharded informer cannot read; retrying", zap.Error(err))
	}
}

// pause is a back-off with a low limit, so that caches catch up soon after an outage.
type pause struct {
	limit, last time.Duration
	// over is nil unless the pause is on.
	over <-chan time.Time
}

func (p *pause) start() {
	p.last = min(max(2*p.last, 50*time.Millisecond), p.limit)
	p.over = time.After(wait.Jitter(p.last, 0.2))
}

func (p *pause) reset() {
	p.last = 0
}
