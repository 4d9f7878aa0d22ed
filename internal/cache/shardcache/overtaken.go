// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// This file is about deletions of objects that the cache never had, because a read and the watch have crossed.

// introduce adds an object that is deleted before a read has brought it. Handlers hear of a deletion only after an add.
func (s *sink) introduce(ctx context.Context, item runtime.Object, place hashrange.Place) {
	if _, undecodable := item.(*placeholder); undecodable {
		return
	}
	if _, cached := s.ledger.get(keyOf(item.(metav1.Object))); !cached {
		item = item.DeepCopyObject()
		s.apply(ctx, watch.Event{Type: watch.Added, Object: item}, item.(metav1.Object), place)
	}
}

// inferences are the objects that have got a tombstone, for as long as the watch may still bring their events.
type inferences map[types.NamespacedName][]inference

// inference is what was last known of an object, which was gone by a later version.
type inference struct {
	entry
	by string
}

// prune is given the lowest version from which a watch may yet go on.
func (all inferences) prune(version string) {
	for key, some := range all {
		if !slices.ContainsFunc(some, func(i inference) bool { return older(version, i.by) }) {
			delete(all, key)
		}
	}
}

// wasInferred reports whether an event is of such an object. Its deletion is the last, so later events are of another.
func (s *sink) wasInferred(event watch.Event, place hashrange.Place) bool {
	obj := event.Object.(metav1.Object)
	key, version := keyOf(obj), obj.GetResourceVersion()
	i := slices.IndexFunc(s.inferred[key], func(i inference) bool {
		return s.sameObject(i.entry, place) && reached(version, i.version) && reached(i.by, version)
	})
	if i >= 0 && event.Type == watch.Deleted {
		s.inferred[key] = slices.Delete(s.inferred[key], i, i+1)
	}
	return i >= 0
}

// passOver takes in an event that a read has overtaken. The cache must not go back for it. But no read
// shows an object that came and went, or whose name was used again, so handlers still hear of a deletion in the share.
func (s *sink) passOver(ctx context.Context, event watch.Event, place hashrange.Place) {
	_, undecodable := event.Object.(*placeholder)
	obj := event.Object.(metav1.Object)
	if event.Type != watch.Deleted || undecodable || s.wasInferred(event, place) {
		return
	}
	if s.outlet.first != nil || !place.In(s.extent.share) || !place.In(s.views.Load().complete) {
		return
	}
	key := keyOf(obj)
	_, reused := s.ledger.get(key)
	if !reused && !inOrder() {
		// That queue drops the deletion of an unknown key.
		s.introduce(ctx, event.Object, place)
		s.apply(ctx, event, obj, place)
		return
	}
	last, _, err := s.transformer.apply(event.Object)
	if err != nil {
		return
	}
	news := s.outlet.marker(types.NamespacedName{Name: barrierName})
	news.bygone = &bygone{last: last}
	if reused {
		s.barrier(ctx)
		news.bygone.successor, _, _ = s.outlet.informer.GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String())
	} else {
		s.observers.deleted(key, place.Hash)
	}
	// The queue sees a key that it accepts, and the store one that it does not have.
	m := s.outlet.marker(key)
	m.content = news
	s.outlet.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
}

// bygone is a deleted object of which only handlers hear. successor, if set, has its name now.
type bygone struct {
	last, successor any
}

// tell leaves h knowing of just what is in the cache.
func (b *bygone) tell(h cache.ResourceEventHandler) {
	if b.successor == nil {
		h.OnAdd(b.last, false)
	}
	h.OnDelete(b.last)
	if b.successor != nil {
		h.OnAdd(b.successor, false)
	}
}
