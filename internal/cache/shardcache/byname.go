// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// byName is the keeper under the owner key, and under the UID key while a name is borrowed.
//
// There a name can move between ranges, and be in two. So a range cannot have a
// version of its own. Instead each name has one, in the directory. Every read of
// ranges and every watch is of the whole resource.
type byName struct {
	byRange
	// unsettled are names whose loans have begun or ended, and may call for a read or an eviction.
	unsettled sets.Set[types.NamespacedName]
}

// newByName takes over what is cached, which under the owner key is nothing.
func newByName(base byRange) *byName {
	k := &byName{byRange: base, unsettled: sets.New[types.NamespacedName]()}
	k.directory = newDirectory()
	k.each(func(key types.NamespacedName, e entry) {
		k.directory.put(k.directory.digest(key), record{version: number(e.version), uid: e.Hash})
	})
	return k
}

func (k *byName) wants(key types.NamespacedName, place hashrange.Place) bool {
	return place.In(k.extent.cached) || k.loans.hasName(key)
}

func (k *byName) plan(ctx context.Context) {
	maps.Copy(k.unsettled, k.loans.takeTouched())
	for key := range k.unsettled {
		e, cached := k.ledger.get(key)
		switch {
		case cached && !k.wants(key, e.Place):
			k.release(ctx, key)
		case cached, !k.loans.hasName(key), !k.directory.has(key):
		case k.reads.loanRetry.due != nil:
			continue
		default:
			k.reads.beginName(ctx, key)
		}
		k.unsettled.Delete(key)
	}
}

// named takes in the read of one name. It only fills in the version that the
// directory has. If the server has another, the watch is about to bring that.
func (k *byName) named(ctx context.Context, d delivery) {
	key := d.read.scope.Key()
	if d.err != nil {
		k.unsettled.Insert(key)
		return
	}
	for _, item := range d.page {
		id, now := k.directory.digest(key), describe(item.(metav1.Object))
		if known, ok := k.directory.get(id); ok && known.version == now.version {
			k.takeObject(ctx, watch.Event{Type: watch.Added, Object: item}, id, now, known)
		}
	}
}

func (k *byName) event(ctx context.Context, event watch.Event, obj metav1.Object) bool {
	id, now := k.directory.digest(keyOf(obj)), describe(obj)
	known, _ := k.directory.get(id)
	// A page was ahead of the watch. A deletion may repeat the last version.
	late := now.version < known.version || k.position.wasReread(k.cfg.Key.Hash(obj), obj.GetResourceVersion())
	if now.version == known.version {
		late = event.Type != watch.Deleted
	}
	if now.version != 0 && late {
		k.passOver(ctx, event, k.cfg.Place(obj))
		return true
	}
	k.reads.overtake(keyOf(obj), obj.GetResourceVersion(), func(hashrange.Set) bool { return true })
	if !k.takeObject(ctx, event, id, now, known) {
		k.reads.source.dropped.Add(1)
	}
	return true
}

// begin has nothing to do beside a watch, which brings every name.
func (k *byName) begin(r *read, version string) {
	if k.position.ranges.Empty() && !k.directory.isAhead(number(version)) {
		k.position.begin(r.ranges, version)
	}
}

func (k *byName) page(ctx context.Context, r *read, page []runtime.Object) {
	for _, item := range page {
		obj := item.(metav1.Object)
		id := k.directory.digest(keyOf(obj))
		if !r.isOvertaken(keyOf(obj), obj.GetResourceVersion()) {
			known, _ := k.directory.get(id)
			k.takeObject(ctx, watch.Event{Type: watch.Added, Object: item}, id, describe(obj), known)
		}
		k.directory.found(id, r.number)
	}
}

// takeObject takes in the newest that is known of a name, whose record goes from
// known to now. It reports whether the cache had a use for it.
func (k *byName) takeObject(ctx context.Context, event watch.Event, id digest, now, known record) (used bool) {
	obj := event.Object.(metav1.Object)
	key, place := keyOf(obj), k.cfg.Place(obj)
	wanted := k.wants(key, place)
	if known.uid == now.uid {
		now.away = now.away || known.away
	} else {
		k.missedDeletion(ctx, key, obj.GetResourceVersion())
	}
	now.read = known.read
	now.away = now.away || !wanted
	if event.Type == watch.Deleted {
		k.directory.remove(id)
	} else {
		k.directory.put(id, now)
	}

	e, cached := k.ledger.get(key)
	_, leftOut := k.undecodable[key]
	switch {
	case !wanted && !cached && !leftOut:
		return false
	case event.Type == watch.Deleted && (k.loans.hasName(key) || place.In(k.position.partial)):
		k.introduce(ctx, event.Object, place)
		k.apply(ctx, event, obj, place)
	case event.Type == watch.Deleted, !cached, leftOut, now.version == 0, e.version != obj.GetResourceVersion():
		// Handlers hear of the change that takes an object from its owner, as they would under stock.
		k.apply(ctx, event, obj, place)
	}
	if !wanted && event.Type != watch.Deleted {
		k.release(ctx, key)
	}
	return true
}

// release evicts one object.
func (k *byName) release(ctx context.Context, key types.NamespacedName) {
	if _, cached := k.ledger.get(key); cached {
		k.ledger.remove(key)
		k.withdraw(ctx, key)
		k.hooks.call([]types.NamespacedName{key})
	}
	k.dropUndecodable(ctx, key)
}

// missedDeletion removes whatever was here under the name of an object that is gone.
func (k *byName) missedDeletion(ctx context.Context, key types.NamespacedName, by string) {
	if _, cached := k.ledger.get(key); cached {
		k.inferDeletion(ctx, key, by)
	}
	k.dropUndecodable(ctx, key)
}

// end leaves the cache at r's version or at the watch's, whichever is later,
// in all ranges. A watch goes on from where it is, so that it skips no deletion.
func (k *byName) end(ctx context.Context, r *read, version string) bool {
	listed := number(version)
	for key, heard := range r.overtaken {
		if heard > listed {
			k.directory.found(k.directory.digest(key), r.number)
		}
	}
	k.directory.removeUnfound(r.number)
	k.sweep(ctx, version, func(key types.NamespacedName, _ entry) bool { return !k.directory.has(key) })

	next := position{ranges: k.position.known().Union(r.ranges), resume: version}
	if !k.position.ranges.Empty() {
		next.resume = k.position.resume
		next.ahead = k.position.ahead
		next.reread = []lead{{hashrange.All(), version}}
	}
	*k.position = next
	return true
}
