// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// keeper decides which of the objects in events and pages the cache keeps, and
// which of two that tell of one name is the newer. The watch goes on during a read.
type keeper interface {
	// plan starts what reads it needs beside that of the share.
	plan(ctx context.Context)
	// event returns false for an object that a selector could have left out.
	event(ctx context.Context, event watch.Event, obj metav1.Object) (asked bool)
	// begin has the watch follow a read that will take several pages. It does not if the cache
	// is ahead of version, as after a restore of etcd, for events would then pass for old.
	begin(r *read, version string)
	page(ctx context.Context, r *read, page []runtime.Object)
	// named takes in the end of a read of one name.
	named(ctx context.Context, d delivery)
	// end takes in that r is complete. It reports whether the watch must be re-opened to follow r's ranges.
	end(ctx context.Context, r *read, version string) (reopen bool)
}

// byRange is the keeper where an object stays at one hash, so that each range can have a version of its own.
type byRange struct {
	*sink
	reads    *reads
	position *position
	loans    *loans
}

func (k *byRange) plan(ctx context.Context) {
	// What was complete, and is not watched, is read again with the share.
	missing := k.extent.cached.Minus(k.extent.share).Minus(k.views.Load().complete).Minus(k.position.known())
	k.reads.beginLoans(ctx, missing, k.loans)
}

// named has nothing to do: the name was returned while it was being read.
func (*byRange) named(context.Context, delivery) {}

func (k *byRange) event(ctx context.Context, event watch.Event, obj metav1.Object) bool {
	hash := k.cfg.Key.Hash(obj)
	if !k.position.ranges.Has(hash) {
		return k.extent.cached.Has(hash)
	}
	key, version := keyOf(obj), obj.GetResourceVersion()
	// A page may have been ahead of the watch.
	if e, cached := k.ledger.get(key); cached && older(version, e.version) || k.position.wasReread(hash, version) {
		k.passOver(ctx, event, hashrange.At(hash))
		return true
	}
	k.reads.overtake(key, version, func(ranges hashrange.Set) bool { return ranges.Has(hash) })
	// The object that took its name may have left the cache again.
	if k.wasInferred(event, hashrange.At(hash)) {
		return true
	}
	if event.Type == watch.Deleted && k.position.partial.Has(hash) {
		k.introduce(ctx, event.Object, hashrange.At(hash))
	}
	k.apply(ctx, event, obj, hashrange.At(hash))
	return true
}

func (k *byRange) begin(r *read, version string) {
	listed, blank := r.parts(version)
	for _, part := range []lead{listed, blank} {
		unwatched := part.ranges.Minus(k.position.ranges).Minus(k.position.known())
		ahead := func(_ types.NamespacedName, e entry) bool { return e.In(unwatched) && older(part.version, e.version) }
		if !unwatched.Empty() && len(k.ledger.keys(ahead)) == 0 {
			k.position.begin(unwatched, part.version)
		}
	}
}

func (k *byRange) page(ctx context.Context, r *read, page []runtime.Object) {
	for _, item := range page {
		obj := item.(metav1.Object)
		hash := k.cfg.Key.Hash(obj)
		if !r.ranges.Has(hash) {
			continue
		}
		if !r.isOvertaken(keyOf(obj), obj.GetResourceVersion()) {
			k.take(ctx, r, item, hashrange.At(hash))
		}
		k.found(keyOf(obj), hashrange.At(hash), r.number)
	}
}

func (k *byRange) take(ctx context.Context, r *read, item runtime.Object, place hashrange.Place) {
	if p, undecodable := item.(*placeholder); undecodable {
		k.leaveOut(p, place)
		return
	}
	obj := item.(metav1.Object)
	switch e, cached := k.ledger.get(keyOf(obj)); {
	case !cached:
	case e.Place != place && e.In(r.ranges) && !r.isOvertaken(keyOf(obj), e.version):
		// This read speaks for both objects, even if the versions went backwards.
		k.inferDeletion(ctx, keyOf(obj), obj.GetResourceVersion())
	case e.version != "" && e.version == obj.GetResourceVersion():
		return
	}
	k.apply(ctx, watch.Event{Type: watch.Added, Object: item}, obj, place)
}

func (k *byRange) end(ctx context.Context, r *read, version string) bool {
	listed, blank := r.parts(version)
	at := number(version)
	k.sweep(ctx, version, func(key types.NamespacedName, e entry) bool {
		return e.In(listed.ranges) && e.read != r.number && r.overtaken[key] <= at
	})
	reopen := k.position.add(blank.ranges, blank.version)
	return k.position.add(listed.ranges, version) || reopen
}
