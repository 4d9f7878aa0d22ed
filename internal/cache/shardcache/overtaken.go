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
	obj := item.(metav1.Object)
	if _, cached := s.ledger.get(keyOf(obj)); !cached && !s.takeInferred(obj, place) {
		item = item.DeepCopyObject()
		s.apply(ctx, watch.Event{Type: watch.Added, Object: item}, item.(metav1.Object), place)
	}
}

// takeInferred reports whether handlers have had a tombstone for a deletion. That is the object's first after its last known version.
func (s *sink) takeInferred(deleted metav1.Object, place hashrange.Place) bool {
	key := keyOf(deleted)
	i := slices.IndexFunc(s.inferred[key], func(e entry) bool {
		return s.sameObject(e, place) && !older(deleted.GetResourceVersion(), e.version)
	})
	if i >= 0 {
		s.inferred[key] = slices.Delete(s.inferred[key], i, i+1)
	}
	return i >= 0
}

// passOver takes in an event that a read has overtaken. The cache must not go back for it. But no read
// shows an object that came and went, or whose name was used again, so handlers still hear of a deletion in the share.
func (s *sink) passOver(ctx context.Context, event watch.Event, place hashrange.Place) {
	_, undecodable := event.Object.(*placeholder)
	obj := event.Object.(metav1.Object)
	if event.Type != watch.Deleted || undecodable || s.takeInferred(obj, place) {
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
