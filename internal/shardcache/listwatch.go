// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// This file is the feed as the Reflector sees it. The Reflector calls List
// until that succeeds, and then Watch once, since the watch never ends or fails.

var (
	_ cache.ListerWatcher            = (*feed)(nil)
	_ cache.ListerWatcherWithContext = (*feed)(nil)
)

// ListWithContext reads the ranges that are held now, so that HasSynced waits for them.
func (f *feed) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if f.cfg.Support != nil {
		select {
		case <-f.cfg.Support.Tried():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	list := &internalversion.List{}
	ranges, _ := f.progress.wanted(true)
	if ranges.Empty() {
		return list, nil
	}
	var items []runtime.Object
	var err error
	began := time.Now()
	list.ResourceVersion, err = f.source.read(ctx, ranges, func(page []runtime.Object) hashrange.Set {
		for _, item := range page {
			obj := item.(metav1.Object)
			wanted := f.cfg.Place(obj).In(ranges)
			if wanted {
				items = append(items, item)
			}
			if d := f.directory; d != nil {
				r := d.describe(obj)
				r.away = r.away || !wanted
				d.put(d.digest(keyOf(obj)), r)
			}
		}
		return ranges
	})
	if err != nil {
		if f.directory != nil {
			f.directory.reset()
		}
		f.progress.setFailure(err, time.Time{})
		f.cfg.Changed()
		return nil, err
	}
	for _, item := range items {
		obj := item.(metav1.Object)
		if p, undecodable := item.(*placeholder); undecodable {
			f.leaveOut(p, f.cfg.Place(obj))
			continue
		}
		f.ledger.put(keyOf(obj), entry{Place: f.cfg.Place(obj), version: obj.GetResourceVersion()})
		f.cfg.Inspect(obj)
		list.Items = append(list.Items, item)
	}
	f.publishUndecodable(ctx)
	f.position.join(ranges, list.ResourceVersion)
	f.cached, f.unannounced, f.readTime = ranges, ranges, time.Since(began)
	return list, nil
}

// WatchWithContext starts the feed.
func (f *feed) WatchWithContext(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	f.running.Go(func() { f.run(ctx) })
	return watch.NewProxyWatcher(f.events), nil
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
