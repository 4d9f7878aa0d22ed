// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/hashrange"
)

// feed keeps the cache equal to the wanted ranges. Apart from the progress and
// the ledger, its state belongs to the goroutine in run.
type feed struct {
	sink
	source  source
	onError func(context.Context, error)
	running sync.WaitGroup

	cached   hashrange.Set // where the cache may have objects
	position position
	stream   *stream
	read     *read
	// unannounced are ranges that were read, and wait for a watch to open.
	unannounced hashrange.Set

	lag                   lag
	watchRetry, readRetry retry
	lastWarning           time.Time
	// lenientUntil is when to go back to typed watches.
	lenientUntil time.Time
}

// read is a list in progress.
type read struct {
	// ranges shrink as they are lost. With none left, the read is cancelled.
	ranges hashrange.Set
	cancel context.CancelFunc
	pages  chan []runtime.Object
	// version and err are set when pages is closed.
	version string
	err     error
}

func newFeed(cfg *Config) *feed {
	return &feed{
		sink: sink{
			cfg: cfg, events: make(chan watch.Event), ledger: newLedger(cfg.Key), progress: newProgress(cfg.always()),
			undecodable: map[types.NamespacedName]entry{},
		},
		source: source{cfg: cfg},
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
	if f.progress.hurry.Swap(false) {
		f.readRetry.reset()
		f.watchRetry.reset()
	}
	// A read that a failed watch calls for shares that watch's back-off.
	canRead := f.read == nil && f.readRetry.due == nil && f.watchRetry.due == nil
	wanted, unread := f.progress.wanted(canRead)

	if lost := f.cached.Minus(wanted); !lost.Empty() {
		f.progress.narrow(wanted)
		f.evict(ctx, lost)
	}
	if f.cached = wanted; wanted.Empty() {
		f.caughtUp()
	}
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
	} else if !watched.Empty() && f.watchRetry.due == nil {
		f.openStream(ctx)
	}
}

// await forwards events and pages until there is cause to plan again.
func (f *feed) await(ctx context.Context, supportChanged <-chan struct{}) {
	var (
		opened  <-chan opening
		events  <-chan watch.Event
		overdue <-chan time.Time
		pages   <-chan []runtime.Object
	)
	if s := f.stream; s != nil {
		if events, overdue = s.events, s.overdue.C; events == nil {
			opened = s.opened
		}
	}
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
			f.streamEnded(ctx, event)
		case page, open := <-pages:
			if open {
				f.fill(ctx, page, f.read.ranges)
				continue
			}
			f.endRead(ctx)
		case o := <-opened:
			f.streamOpened(ctx, o)
		case <-overdue:
			f.streamOverdue(ctx)
		case <-f.watchRetry.due:
			f.watchRetry.due = nil
		case <-f.readRetry.due:
			f.readRetry.due = nil
		case <-f.progress.changed:
		case <-supportChanged:
		case <-ctx.Done():
		}
		return
	}
}

func (f *feed) forward(ctx context.Context, event watch.Event) {
	if raw, lenient := event.Object.(*unstructured.Unstructured); lenient && f.cfg.Lenient != nil {
		event.Object = f.cfg.Lenient.decode(raw)
	}
	obj, ok := event.Object.(metav1.Object)
	if !ok {
		return
	}
	if _, undecodable := obj.(*placeholder); undecodable {
		f.lenientUntil = time.Now().Add(lenientPeriod)
	}
	version := obj.GetResourceVersion()
	if event.Type == watch.Bookmark {
		f.send(ctx, event)
	} else if hash := f.cfg.Key.Hash(obj); f.source.keep(hash, f.stream.ranges, f.stream.sent) &&
		f.position.ranges.Has(hash) && !f.position.seen(hash, version) {
		f.apply(ctx, event, obj, hash)
	}
	f.position.advance(version)
	f.stream.heard = true
	f.caughtUp()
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
		f.readRetry.start()
		f.fail(ctx, r.err, false)
	default:
		f.readRetry.reset()
		f.sweep(ctx, r.ranges)
		f.position.join(r.ranges, r.version)
		f.unannounced = f.unannounced.Union(r.ranges)
		f.closeStream()
	}
}
