// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// This file is the feed under the owner key.
//
// There an object can move between ranges, and be in two. So a range cannot
// have a version of its own, as in position.go. Instead each name has one, in
// the directory. Every read and every watch is of the whole resource, and the
// watch goes on during a read, for the sake of the ranges that are kept. Of a
// page and an event that tell of one name, the newer wins.

// takeEvent takes in an event of any range.
func (f *feed) takeEvent(ctx context.Context, event watch.Event, obj metav1.Object) {
	id, now := f.directory.digest(keyOf(obj)), f.directory.describe(obj)
	known, _ := f.directory.get(id)
	// A page was ahead of the watch. A deletion may repeat the last version.
	if now.version != 0 && (now.version < known.version || now.version == known.version && event.Type != watch.Deleted) {
		return
	}
	if f.read != nil {
		f.read.overtaken[id] = now.version
	}
	if !f.takeObject(ctx, event, id, now, known) {
		f.source.dropped.Add(1)
	}
}

// takePage takes in a page of the whole resource.
func (f *feed) takePage(ctx context.Context, page []runtime.Object) {
	if f.read.ranges.Empty() {
		return // The read is cancelled, and the watch may have started over since.
	}
	for _, item := range page {
		obj := item.(metav1.Object)
		id, now := f.directory.digest(keyOf(obj)), f.directory.describe(obj)
		if version, heard := f.read.overtaken[id]; !heard || version < now.version {
			known, _ := f.directory.get(id)
			f.takeObject(ctx, watch.Event{Type: watch.Added, Object: item}, id, now, known)
		}
		if r, known := f.directory.get(id); known {
			r.read = f.reads
			f.directory.put(id, r)
		}
	}
}

// takeObject takes in the newest that is known of a name, whose record goes from
// known to now. It reports whether the cache had a use for it.
func (f *feed) takeObject(ctx context.Context, event watch.Event, id digest, now, known record) (used bool) {
	obj := event.Object.(metav1.Object)
	key, place := keyOf(obj), f.cfg.Place(obj)
	wanted := place.In(f.cached)
	if known.uid == now.uid {
		now.away = now.away || known.away
	} else {
		f.missedDeletion(ctx, key)
	}
	now.read, now.away = known.read, now.away || !wanted
	if event.Type == watch.Deleted {
		f.directory.remove(id)
	} else {
		f.directory.put(id, now)
	}

	e, cached := f.ledger.get(key)
	_, leftOut := f.undecodable[key]
	switch {
	case !wanted && !cached && !leftOut:
		return false
	case event.Type == watch.Deleted, !cached, leftOut, now.version == 0, e.version != obj.GetResourceVersion():
		// Handlers hear of the change that takes an object from its owner, as they would under stock.
		f.apply(ctx, event, obj, place)
	}
	if !wanted && event.Type != watch.Deleted {
		f.release(ctx, key)
	}
	return true
}

// release evicts an object whose owner has changed.
func (f *feed) release(ctx context.Context, key types.NamespacedName) {
	if _, cached := f.ledger.get(key); cached {
		f.ledger.remove(key)
		f.withdraw(ctx, key)
		f.hooks.call([]types.NamespacedName{key}, f.progress.changed)
	}
	f.dropUndecodable(ctx, key)
}

// missedDeletion removes whatever was here under the name of an object that is gone.
func (f *feed) missedDeletion(ctx context.Context, key types.NamespacedName) {
	if _, cached := f.ledger.get(key); cached {
		f.inferDeletion(ctx, key)
	}
	f.dropUndecodable(ctx, key)
}

// takeEnd takes in that r is complete. The cache then reflects r's version or the
// last event, whichever is later, in all ranges, and the watch resumes there.
func (f *feed) takeEnd(ctx context.Context, r *read) {
	listed := number(r.version)
	f.directory.removeWhere(func(id digest, known record) bool { return known.read != f.reads && r.overtaken[id] <= listed })
	keys := f.ledger.keys(func(entry) bool { return true })
	for key := range f.undecodable {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if !f.directory.has(key) {
			f.missedDeletion(ctx, key)
		}
	}

	f.position = position{ranges: f.position.ranges.Union(r.ranges), resume: r.version}
	for _, version := range r.overtaken {
		if version > listed {
			listed, f.position.resume = version, strconv.FormatUint(version, 10)
		}
	}
}
