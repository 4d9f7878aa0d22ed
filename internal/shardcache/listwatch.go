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

// ListWithContext reads what is to be held now, so that HasSynced waits for them.
func (f *feed) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if support := f.sink.cfg.Support; support != nil {
		select {
		case <-support.Tried():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// The Reflector has a back-off of its own.
	f.reads.shareRetry.reset()
	f.planShare(ctx, true)
	for len(f.reads.inFlight) > 0 {
		select {
		case d := <-f.reads.deliveries:
			f.deliver(ctx, d)
			if d.err != nil {
				return nil, d.err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	f.watcher.position.joinWaiting()
	objs := f.sink.outlet.first
	f.sink.outlet.first = nil
	list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: f.watcher.position.resume}}
	for _, key := range slices.SortedFunc(maps.Keys(objs), inKeyOrder) {
		list.Items = append(list.Items, objs[key])
	}
	return list, nil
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
