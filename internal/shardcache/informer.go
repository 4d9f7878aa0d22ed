// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/exclusion"
	"github.com/knshard/knshard/internal/hashrange"
)

// Support says whether the API server honours selectors. See probe.Probe.
type Support interface {
	Tried() <-chan struct{}
	Filters() (bool, <-chan struct{})
	Doubt()
}

// Config describes an Informer.
type Config struct {
	// Name names the resource in logs and errors.
	Name string
	// Key is the shard key.
	Key hashrange.Key
	// Place says where an object is cached. Set it under the owner key alone.
	Place func(metav1.Object) hashrange.Place
	// List and Watch make the requests, with a typed client.
	List  func(context.Context, Request) (runtime.Object, error)
	Watch func(context.Context, Request) (watch.Interface, error)
	// Lenient, if set, lets the cache go on past objects that the typed client
	// cannot decode. Set it only if something holds back the keys that share a
	// hash with one in Status.Undecodable.
	Lenient *Lenient
	// ReadThrough, if set, answers the lookups that the cache cannot.
	ReadThrough *ReadThrough
	// Resync is the stock informer's resync period.
	Resync time.Duration
	// PageBytes, if set, is paging.Pager's MaxBytes. Changed is then also called as the cache grows.
	PageBytes int64

	// Fixed are ranges that are always cached.
	Fixed hashrange.Set
	// Home, if set, is a namespace that is always cached too.
	Home string

	// EndlessWatches is for fake clients, which ignore a watch's timeout. An open
	// watch is then never taken for hung.
	EndlessWatches bool
	// Support may be nil, and then no shard selector is sent.
	Support Support
	// Names, if set, lets requests exclude other ranges' namespaces where no shard
	// selector works. Set it only for a namespaced type under the namespace key.
	Names *exclusion.Names
	// WantNames, if set, is exclusion.Watcher's Want.
	WantNames func() <-chan struct{}
	// Log returns the logger, which sharedmain replaces after informers are made.
	Log func() *zap.SugaredLogger
	// Changed, if set, is called when Status may have a new answer. No lock is held.
	Changed func()
	// Inspect, if set, sees each object on its way into the cache. It must not block.
	Inspect func(metav1.Object)
	// Outside, if set, is told of a lookup outside the share, on the caller's
	// goroutine. It returns false if a move excuses it, and then it is not counted.
	Outside func(lookup string) bool
}

func (c *Config) always() hashrange.Set {
	if c.Home == "" {
		return c.Fixed
	}
	return c.Fixed.Union(hashrange.Only(c.Home))
}

// Informer caches the objects of some hash ranges.
type Informer struct {
	// Embedded, so that methods which client-go adds need no change here.
	cache.SharedIndexInformer

	feed       *feed
	indexer    *indexer
	hasHandler atomic.Bool
	started    atomic.Bool
}

// New returns an Informer that holds only what cfg always holds.
func New(cfg Config) *Informer {
	if cfg.Changed == nil {
		cfg.Changed = func() {}
	}
	if cfg.Place == nil {
		cfg.Place = func(obj metav1.Object) hashrange.Place { return hashrange.At(cfg.Key.Hash(obj)) }
	}
	if cfg.Inspect == nil {
		cfg.Inspect = func(metav1.Object) {}
	}
	if cfg.Outside == nil {
		cfg.Outside = func(string) bool { return true }
	}
	f := newFeed(&cfg)
	// With no example object the Reflector lets markers through.
	stock := cache.NewSharedIndexInformerWithOptions(f, nil, cache.SharedIndexInformerOptions{
		ResyncPeriod:      cfg.Resync,
		Indexers:          cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		ObjectDescription: cfg.Name,
	})
	_ = stock.SetTransform(weighing(f.ledger, nil)) // This fails only on one that runs.
	f.informer = stock
	return &Informer{
		SharedIndexInformer: stock,
		feed:                f,
		indexer: &indexer{
			Indexer: stock.GetIndexer(), cfg: &cfg, progress: f.progress, ledger: f.ledger, directory: f.directory, hooks: &f.hooks,
			remote: remote{cfg: &cfg, warnings: rate.Sometimes{Interval: 10 * time.Second}},
		},
	}
}

// Hold makes held and warm the ranges to cache, beside those that always are. It
// returns at once. Each range that is new to it is read afresh, even if it is
// cached. One that goes from warm to held is proved to be current instead.
func (i *Informer) Hold(held, warm hashrange.Set) {
	i.feed.progress.hold(held, warm)
}

// Retry cuts a back-off short, because the server is known to be back.
func (i *Informer) Retry() {
	i.feed.progress.hurry.Store(true)
	i.feed.progress.changed.Raise()
}

// Status says how far the cache can be relied on.
func (i *Informer) Status() Status {
	s := i.feed.progress.status()
	s.Name, s.Started, s.Filtering = i.feed.cfg.Name, i.started.Load(), i.feed.source.mode()
	s.Bytes = i.feed.ledger.bytes.Load()
	return s
}

// Try checks that the Informer could list and watch any range, without reading one.
func (i *Informer) Try(ctx context.Context) error {
	return i.feed.source.try(ctx)
}

// Counts returns how many objects are cached where. It does not walk the objects.
func (i *Informer) Counts() []Count {
	return i.feed.ledger.allCounts()
}

// Keys returns the keys of the cached objects in ranges. Events wait meanwhile.
func (i *Informer) Keys(ranges hashrange.Set) []types.NamespacedName {
	return i.feed.ledger.keys(func(e entry) bool { return ranges.Has(e.Hash) })
}

// Observe adds an Observer. Call it before Run.
func (i *Informer) Observe(o Observer) {
	i.feed.observers = append(i.feed.observers, o)
}

// Stats counts what an Informer has and has done.
type Stats struct {
	Objects     int64 // cached now
	Dropped     int64 // received from outside the ranges that were wanted
	NotHeld     int64 // lookups outside the share that got no answer
	Undecodable int64 // left out of the cache now
	ReadThrough int64 // lookups that were put to the server
	FailedGets  int64 // Gets among those that failed
	FailedLists int64 // Lists among those that failed
}

// Plus returns the sums.
func (s Stats) Plus(t Stats) Stats {
	return Stats{
		s.Objects + t.Objects, s.Dropped + t.Dropped, s.NotHeld + t.NotHeld, s.Undecodable + t.Undecodable,
		s.ReadThrough + t.ReadThrough, s.FailedGets + t.FailedGets, s.FailedLists + t.FailedLists,
	}
}

// Stats returns the current counts.
func (i *Informer) Stats() Stats {
	return Stats{
		Objects: int64(i.feed.ledger.size()), Dropped: i.feed.source.dropped.Load(), NotHeld: i.indexer.notHeld.Load(),
		Undecodable: int64(len(i.feed.progress.undecodable.Load().Keys)),
		ReadThrough: i.indexer.remote.lookups.Load(), FailedGets: i.indexer.remote.failedGets.Load(), FailedLists: i.indexer.remote.failedLists.Load(),
	}
}

// TakeHandlerAdded reports whether a handler was added since it was last called.
func (i *Informer) TakeHandlerAdded() bool {
	return i.hasHandler.Swap(false)
}

// GetIndexer implements cache.SharedIndexInformer.
func (i *Informer) GetIndexer() cache.Indexer { return i.indexer }

// GetStore implements cache.SharedInformer.
func (i *Informer) GetStore() cache.Store { return i.indexer }

// AddEventHandler implements cache.SharedInformer.
func (i *Informer) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, cache.HandlerOptions{})
}

// AddEventHandlerWithResyncPeriod implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithResyncPeriod(h cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, cache.HandlerOptions{ResyncPeriod: &resync})
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithOptions(h cache.ResourceEventHandler, opts cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	i.hasHandler.Store(true)
	return i.SharedIndexInformer.AddEventHandlerWithOptions(unmarked{h}, opts)
}

// SetTransform implements cache.SharedInformer.
func (i *Informer) SetTransform(transform cache.TransformFunc) error {
	transform = i.indexer.remote.share(transform)
	err := i.SharedIndexInformer.SetTransform(weighing(i.feed.ledger, transform))
	if err == nil {
		i.indexer.remote.transform.Store(&transform)
	}
	return err
}

// SetWatchErrorHandler implements cache.SharedInformer.
func (i *Informer) SetWatchErrorHandler(h cache.WatchErrorHandler) error {
	return i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *cache.Reflector, err error) { h(r, err) })
}

// SetWatchErrorHandlerWithContext implements cache.SharedInformer. The handler
// also hears of the errors that the feed keeps from the Reflector.
func (i *Informer) SetWatchErrorHandlerWithContext(h cache.WatchErrorHandlerWithContext) error {
	if err := i.SharedIndexInformer.SetWatchErrorHandlerWithContext(h); err != nil || h == nil {
		return err
	}
	// Handlers ask the Reflector for its name. The running one is out of reach.
	name := i.feed.cfg.Name
	standIn := cache.NewReflectorWithOptions(i.feed, nil, i.GetStore(), cache.ReflectorOptions{Name: name, TypeDescription: name})
	i.feed.onError = func(ctx context.Context, err error) { h(ctx, standIn, err) }
	return nil
}

// Run implements cache.SharedInformer.
func (i *Informer) Run(stop <-chan struct{}) {
	i.RunWithContext(wait.ContextForChannel(stop))
}

// RunWithContext implements cache.SharedInformer.
func (i *Informer) RunWithContext(ctx context.Context) {
	i.started.Store(true)
	i.feed.cfg.Changed()
	i.SharedIndexInformer.RunWithContext(ctx)
	if ctx.Err() != nil {
		i.feed.running.Wait()
	}
}
