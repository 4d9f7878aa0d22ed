// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// This file is the feed as the Reflector sees it. The Reflector calls List
// until that succeeds, and then Watch once, since the watch never ends or fails.

var (
	_ cache.ListerWatcher            = (*feed)(nil)
	_ cache.ListerWatcherWithContext = (*feed)(nil)
)

// ListWithContext reads what is to be held, so that HasSynced waits for that.
func (f *feed) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if support := f.sink.cfg.Support; support != nil {
		select {
		case <-support.Tried():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	err := f.readFirst(ctx)
	f.watcher.close()
	if err != nil {
		return nil, err
	}
	f.sink.cfg.Changed()
	f.watcher.position.joinWaiting()
	objs := f.sink.outlet.first
	f.sink.outlet.first = nil
	list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: f.watcher.position.resume}}
	for _, key := range slices.SortedFunc(maps.Keys(objs), inKeyOrder) {
		list.Items = append(list.Items, objs[key])
	}
	return list, nil
}

// readFirst is the feed's loop until it has read all that is held, or a read has failed.
// Keys may have been admitted without this cache, so it gets a say only when it has all of theirs.
func (f *feed) readFirst(ctx context.Context) error {
	// The Reflector has a back-off of its own.
	f.reads.shareRetry.reset()
	for ctx.Err() == nil {
		mayRead := f.reads.shareIsFree() && f.watcher.retry.due == nil
		f.planShare(ctx, mayRead)
		if mayRead && len(f.reads.inFlight) == 0 {
			if err := f.checkServed(ctx); err != nil || f.progress.endFirst() {
				return err
			}
			continue
		}
		f.watcher.plan(ctx, "", false)
		f.await(ctx, nil)
		if f.reads.shareRetry.due != nil {
			return f.reads.failure
		}
	}
	return ctx.Err()
}

// checkServed is for a first list of no ranges, which makes no request. It fails where a stock informer's would.
func (f *feed) checkServed(ctx context.Context) error {
	if f.presence.wasServed {
		return nil
	}
	if _, err := f.reads.source.version(ctx, ""); err != nil {
		f.presence.failed(err)
		return err
	}
	f.presence.served()
	return nil
}

func inKeyOrder(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// WatchWithContext starts the feed.
func (f *feed) WatchWithContext(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	f.reads.running.Go(func() { f.run(ctx) })
	return watch.NewProxyWatcher(f.sink.outlet.events), nil
}

func (f *feed) List(opts metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), opts)
}

func (f *feed) Watch(opts metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), opts)
}

// IsWatchListSemanticsUnSupported keeps the Reflector from streaming its list.
func (f *feed) IsWatchListSemanticsUnSupported() bool {
	return true
}
