// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
)

// feed keeps the cache equal to the wanted ranges. Apart from the progress and
// the ledger, its state belongs to the goroutine in run.
type feed struct {
	sink
	source  *source
	onError func(context.Context, error)
	running sync.WaitGroup

	cached   hashrange.Set // where the cache may have objects
	position position
	stream   *stream
	read     *read
	proof    *proof
	// readTime is how long the last read took.
	readTime time.Duration
	// unannounced are ranges that were read, and wait for a watch to open.
	unannounced hashrange.Set

	lag                   lag
	watchRetry, readRetry retry
	lastWarning           time.Time
	// lenientUntil is when to go back to typed watches.
	lenientUntil time.Time
	// supported and mode are the probe's answer and the source's, as of the last plan.
	supported bool
	mode      filtering.Mode
	// reopens limits how often a watch is cut short to exclude more.
	reopens flowcontrol.PassiveRateLimiter
}

// read is a list in progress.
type read struct {
	// ranges shrink as they are lost. With none left, the read is cancelled.
	ranges hashrange.Set
	// left is ranges, for the goroutine that makes the requests.
	left   atomic.Pointer[hashrange.Set]
	began  time.Time
	cancel context.CancelFunc
	pages  chan []runtime.Object
	// version and err are set when pages is closed.
	version string
	err     error
	// overtaken has, under the owner key, the version of each name's last event since the read began.
	overtaken map[digest]uint64
}

func newFeed(cfg *Config) *feed {
	progress := newProgress(cfg.always())
	var names *directory
	if cfg.Key == hashrange.Owner {
		names = newDirectory()
	}
	return &feed{
		sink: sink{
			cfg: cfg, events: make(chan watch.Event), ledger: newLedger(cfg.Key), progress: progress,
			directory: names, undecodable: map[types.NamespacedName]entry{},
		},
		source:    newSource(cfg, progress.changed),
		supported: true,
		reopens:   flowcontrol.NewTokenBucketPassiveRateLimiter(reopensPerSecond, reopenBurst),
	}
}

func (f *feed) run(ctx context.Context) {
	defer f.closeStream()
	for ctx.Err() == nil {
		supportChanged := f.followMode()
		f.plan(ctx)
		f.await(ctx, supportChanged)
	}
}

// followMode notes how requests are to be narrowed, and returns the probe's signal of a change.
func (f *feed) followMode() (supportChanged <-chan struct{}) {
	supported, supportChanged := f.source.filters()
	if supported != f.supported {
		f.supported = supported
		f.source.limits.forgetShard()
	}
	if mode := f.source.mode(); mode != f.mode {
		f.mode = mode
		f.source.wantNames()
		f.cfg.Changed()
	}
	return supportChanged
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
		f.noteCached()
		f.evict(ctx, lost, wanted)
	}
	if f.cached = wanted; wanted.Empty() {
		f.caughtUp()
	}
	if f.directory != nil {
		if f.ledger.countOnly(wanted); wanted.Empty() {
			f.directory.reset()
		}
	}
	f.position.ranges = f.position.ranges.Intersect(wanted).Minus(unread)
	f.unannounced = f.unannounced.Intersect(f.position.ranges)

	if f.read != nil {
		if f.read.ranges = f.read.ranges.Intersect(wanted); f.read.ranges.Empty() {
			f.read.cancel()
		}
		f.read.left.Store(new(f.read.ranges))
	} else if missing := wanted.Minus(f.position.ranges); canRead && !missing.Empty() {
		f.beginRead(ctx, missing)
	}

	f.planProof(ctx)

	watched := f.position.ranges
	if s := f.stream; s != nil && (watched.Empty() || s.sent.method != f.source.method(watched) || s.sent.excludes && !s.ranges.Equal(watched)) {
		f.closeStream()
	}
	if f.stream != nil {
		// A watch with no selector serves any ranges.
		f.stream.ranges = watched
	} else if !watched.Empty() && f.watchRetry.due == nil {
		f.openStream(ctx)
	}
	f.announce(ctx)
}

// await forwards events and pages until there is cause to plan again.
func (f *feed) await(ctx context.Context, supportChanged <-chan struct{}) {
	var (
		opened  <-chan opening
		events  <-chan watch.Event
		overdue <-chan time.Time
		pages   <-chan []runtime.Object
		asked   <-chan string
	)
	if s := f.stream; s != nil {
		if events, overdue = s.events, s.overdue.C; events == nil {
			opened = s.opened
		}
	}
	if f.read != nil {
		pages = f.read.pages
	}
	if f.proof != nil {
		asked = f.proof.asked
	}
	for {
		select {
		case event, open := <-events:
			switch {
			case !open || event.Type == watch.Error:
				f.streamEnded(ctx, event)
			case !f.forward(ctx, event) && f.couldExcludeMore():
				f.closeStream()
			case !f.proven():
				continue
			}
		case page, open := <-pages:
			switch {
			case !open:
				f.endRead(ctx)
			case f.directory != nil:
				f.takePage(ctx, page)
				continue
			default:
				f.fill(ctx, page, f.read.ranges)
				continue
			}
		case version := <-asked:
			f.takeVersion(version)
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

// forward reports whether the event was one that the watch had asked for.
func (f *feed) forward(ctx context.Context, event watch.Event) (wanted bool) {
	if raw, lenient := event.Object.(*unstructured.Unstructured); lenient && f.cfg.Lenient != nil {
		event.Object = f.cfg.Lenient.decode(raw)
	}
	obj, ok := event.Object.(metav1.Object)
	if !ok {
		return true
	}
	if _, undecodable := obj.(*placeholder); undecodable {
		f.lenientUntil = time.Now().Add(lenientPeriod)
	}
	version, wanted := obj.GetResourceVersion(), true
	switch hash := f.cfg.Key.Hash(obj); {
	case event.Type == watch.Bookmark:
		f.send(ctx, event)
	case f.directory != nil:
		f.takeEvent(ctx, event, obj)
	case !f.stream.ranges.Has(hash):
		wanted = false
		f.dropEvent(obj.GetNamespace())
	case f.position.ranges.Has(hash) && !f.position.seen(hash, version):
		f.apply(ctx, event, obj, hashrange.At(hash))
	}
	f.position.advance(version)
	if !f.stream.heard {
		f.stream.heard = true
		f.source.acquit(watching)
	}
	f.caughtUp()
	return wanted
}

func (f *feed) beginRead(ctx context.Context, ranges hashrange.Set) {
	ctx, cancel := context.WithCancel(ctx)
	r := &read{ranges: ranges, began: time.Now(), cancel: cancel, pages: make(chan []runtime.Object), overtaken: map[digest]uint64{}}
	r.left.Store(&ranges)
	f.read = r
	f.reads++
	f.noteCached()
	f.running.Go(func() {
		defer close(r.pages)
		defer cancel()
		r.version, r.err = f.source.read(ctx, ranges, func(page []runtime.Object) hashrange.Set {
			select {
			case r.pages <- page:
			case <-ctx.Done():
			}
			return *r.left.Load()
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
		f.readTime = time.Since(r.began)
		if f.directory != nil {
			f.takeEnd(ctx, r)
		} else {
			f.sweep(ctx, r.ranges)
			f.position.join(r.ranges, r.version)
		}
		f.unannounced = f.unannounced.Union(r.ranges)
		f.closeStream()
	}
}
