// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/sharding"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Informer caches the objects of some hash ranges, and what its readers borrow.
type Informer struct {
	*readers.Informer

	cfg     *Config
	feed    *feed
	indexer *indexer
	lookups *lookups
	started atomic.Bool
	stopped chan struct{}
}

// New returns an Informer that holds only what cfg always holds.
func New(cfg Config) *Informer {
	cfg.setDefaults()
	f := newFeed(&cfg)
	// With no example object the Reflector lets markers through.
	stock := cache.NewSharedIndexInformerWithOptions(f, nil, cache.SharedIndexInformerOptions{
		ResyncPeriod:      cfg.Resync,
		Indexers:          cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		ObjectDescription: cfg.Name,
	})
	_ = stock.SetTransform(unwrap) // This fails only on one that runs.
	f.sink.outlet.informer = stock

	stopped, failed := make(chan struct{}), &failures{}
	l := &lookups{
		cfg: &cfg, store: stock.GetStore(), views: f.sink.views, ledger: f.sink.ledger,
		remote: &remote{
			cfg: &cfg, source: f.reads.source, transformer: f.sink.transformer, stopped: stopped, failures: failed,
			warnings: rate.Sometimes{Interval: time.Minute},
		},
		borrower: &borrower{
			cfg: &cfg, loans: f.loans, views: f.sink.views, ledger: f.sink.ledger, progress: f.progress, source: f.reads.source,
			stopped: stopped, failures: failed,
		},
	}
	i := &Informer{cfg: &cfg, feed: f, lookups: l, indexer: &indexer{stock.GetIndexer(), l}, stopped: stopped}
	i.Informer = cfg.Readers.Wrap(markerless{stock, f.sink.outlet.audience}, readers.Source{Name: cfg.Name, Place: cfg.Place, Cache: f.loans, KeepWhole: i.KeepWhole})
	return i
}

// Hold makes held and warm the ranges to cache, beside those that always are. It
// returns at once. Each range that is new to it is read afresh, even if it is
// cached. One that goes from warm to held is proved to be current instead.
func (i *Informer) Hold(held, warm hashrange.Set) {
	changed, lost := i.feed.progress.hold(held, warm)
	if lost {
		i.feed.loans.endLingering()
	}
	if changed {
		i.feed.progress.changed.Raise()
	}
}

// Expect names the warm ranges that are about to be held, so that their proof can be quick. It replaces the last ones.
func (i *Informer) Expect(ranges hashrange.Set) {
	i.feed.progress.expected.Store(&ranges)
	i.feed.progress.changed.Raise()
}

// KeepWhole borrows everything on behalf of all readers.
func (i *Informer) KeepWhole(reason string) (release func()) {
	views, loan := i.feed.sink.views, i.feed.loans.Lend(everything)
	views.update(func(v *view) {
		v.whole++
		if v.whole == 1 {
			i.cfg.Log.Info("Caching a type whole", "resource", i.cfg.Name, "reason", reason)
		}
	})
	return func() {
		views.update(func(v *view) { v.whole-- })
		loan.Return(true)
	}
}

// Follow has later changes in scope reach this replica for as long as the calling
// reconcile may depend on them. It returns once they will, or the Reader has failed.
func (i *Informer) Follow(scope readers.Scope) {
	if i.HasHandlers() {
		i.lookups.follow(scope)
	}
}

// FollowIn is Follow for a caller that has a context.
func (i *Informer) FollowIn(ctx context.Context, scope readers.Scope) {
	_ = i.cfg.Readers.Call(ctx, func() error {
		i.Follow(scope)
		return nil
	})
}

// Lender is how a readers.Subject names this Informer.
func (i *Informer) Lender() readers.Lender {
	return i.feed.loans
}

// Cached returns the store as it is. Reading that borrows nothing.
func (i *Informer) Cached() cache.Store {
	return i.lookups.store
}

// Peek returns the hash of an object that is cached now. It borrows nothing.
func (i *Informer) Peek(key types.NamespacedName) (hash uint64, cached bool) {
	obj, cached, _ := i.lookups.store.GetByKey(cache.NamespacedNameAsObjectName(key).String())
	if !cached {
		return 0, false
	}
	return i.cfg.Key.Hash(obj.(metav1.Object)), true
}

// Retry cuts a back-off short, because the server is known to be back.
func (i *Informer) Retry() {
	i.feed.progress.hurry.Store(true)
	i.feed.progress.changed.Raise()
}

// Status says how far the cache can be relied on.
func (i *Informer) Status() Status {
	s, v := i.feed.progress.status(), i.feed.sink.views.Load()
	s.Name = i.cfg.Name
	s.Filtering = i.feed.reads.source.mode()
	s.Undecodable = v.undecodable
	s.Bytes = i.feed.sink.ledger.bytes.Load()
	borrowed := i.feed.sink.ledger.borrowedLoad()
	s.Borrowed = table.Borrowed{
		Resource: s.Name, Objects: borrowed.Objects, Bytes: borrowed.Bytes,
		Whole: covers(v.complete, everything) && !covers(v.share, everything),
	}
	return s
}

// Try checks that the Informer could list and watch any range, without reading one.
func (i *Informer) Try(ctx context.Context) error {
	return i.feed.reads.source.try(ctx)
}

// Counts returns how many objects are cached where in the share. It does not walk the objects.
func (i *Informer) Counts() []Count {
	return i.feed.sink.ledger.allCounts()
}

// Keys returns the keys of the cached objects in ranges. Events wait meanwhile.
func (i *Informer) Keys(ranges hashrange.Set) []types.NamespacedName {
	return i.feed.sink.ledger.keys(func(_ types.NamespacedName, e entry) bool { return ranges.Has(e.Hash) })
}

// Observe adds an Observer.
func (i *Informer) Observe(o Observer) {
	i.feed.sink.observers.add(o)
}

// GetIndexer implements cache.SharedIndexInformer.
func (i *Informer) GetIndexer() cache.Indexer { return i.indexer }

// GetStore implements cache.SharedInformer.
func (i *Informer) GetStore() cache.Store { return walkingStore{i.indexer, i.feed.sink.hooks} }

// SetTransform implements cache.SharedInformer.
func (i *Informer) SetTransform(transform cache.TransformFunc) error {
	// This changes nothing, and fails when stock's would.
	err := i.SharedIndexInformer.SetTransform(unwrap)
	if err == nil {
		i.feed.sink.transformer.set(transform)
	}
	return err
}

// SetShardSelector implements cache.SharedInformer from client-go v0.38. The stock
// informer would filter the feed's markers by it, and keys would be admitted for objects that it has dropped.
func (i *Informer) SetShardSelector(selector sharding.Selector) error {
	if selector == nil {
		return nil
	}
	return errors.New("knshard chooses the shard of " + i.cfg.Name + ": for fixed ranges, use " + i.cfg.FixedOption)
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
	standIn := cache.NewReflectorWithOptions(i.feed, nil, i.GetStore(), cache.ReflectorOptions{Name: i.cfg.Name, TypeDescription: i.cfg.Name})
	i.feed.reporter.onError = func(ctx context.Context, err error) { h(ctx, standIn, err) }
	return nil
}

// Run implements cache.SharedInformer.
func (i *Informer) Run(stop <-chan struct{}) {
	i.RunWithContext(wait.ContextForChannel(stop))
}

// RunWithContext implements cache.SharedInformer.
func (i *Informer) RunWithContext(ctx context.Context) {
	// sharedmain runs an informer again that a constructor has started. That has no effect on a stock one either.
	if i.started.Swap(true) {
		return
	}
	i.feed.sink.views.update(func(v *view) { v.dormant = false })
	i.cfg.Starts()
	// The stock informer waits for its handlers, which may be waiting for a read.
	context.AfterFunc(ctx, func() {
		close(i.stopped)
		i.cfg.Stops()
	})
	i.SharedIndexInformer.RunWithContext(ctx)
	i.feed.reads.running.Wait()
	i.Close()
}
