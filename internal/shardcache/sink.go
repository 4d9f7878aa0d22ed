// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// sink changes the cache, by sending events to the Reflector.
type sink struct {
	cfg       *Config
	events    chan watch.Event
	informer  cache.SharedInformer
	ledger    ledger
	onDeleted []func(types.NamespacedName, uint64)

	// reads counts the reads that have begun.
	reads uint64
	// version goes on markers: the informer reports the last event's as its own.
	version string
}

func (s *sink) send(ctx context.Context, event watch.Event) {
	select {
	case s.events <- event:
	case <-ctx.Done():
	}
}

// apply takes in an event for an object in a wanted range.
func (s *sink) apply(ctx context.Context, event watch.Event, obj metav1.Object, hash uint64) {
	key, version := keyOf(obj), obj.GetResourceVersion()
	old, cached := s.ledger.get(key)
	if cached && old.hash != hash {
		// Two objects have had this name. Their UIDs lie in ranges that were
		// read at different versions, so either can arrive first.
		if !newer(version, old.version) {
			return
		}
		s.bury(ctx, key)
		cached = false
	}
	s.version = version
	switch {
	case event.Type != watch.Deleted:
		s.ledger.put(key, entry{hash: hash, version: version, read: s.reads})
	case cached:
		s.forget(key)
	default:
		return
	}
	s.send(ctx, event)
}

// fill takes in the objects of a page that are still in ranges.
func (s *sink) fill(ctx context.Context, page []runtime.Object, ranges hashrange.Set) {
	for _, item := range page {
		obj := item.(metav1.Object)
		hash := s.cfg.Key.Hash(obj)
		if !ranges.Has(hash) {
			continue
		}
		key := keyOf(obj)
		if e, ok := s.ledger.get(key); ok && e.version != "" && e.version == obj.GetResourceVersion() {
			e.read = s.reads
			s.ledger.put(key, e)
			continue
		}
		s.apply(ctx, watch.Event{Type: watch.Added, Object: item}, obj, hash)
	}
}

// sweep deletes the objects in ranges that the latest read did not find.
func (s *sink) sweep(ctx context.Context, ranges hashrange.Set) {
	s.bury(ctx, s.ledger.keys(func(e entry) bool { return e.read != s.reads && ranges.Has(e.hash) })...)
}

// bury reports real deletions whose events were missed, as a relist does.
func (s *sink) bury(ctx context.Context, keys ...types.NamespacedName) {
	if len(keys) == 0 || !s.barrier(ctx) {
		return
	}
	for _, key := range keys {
		m := s.marker(key)
		storeKey := cache.NamespacedNameAsObjectName(key).String()
		if last, exists, _ := s.informer.GetStore().GetByKey(storeKey); exists {
			m.tombstone = &cache.DeletedFinalStateUnknown{Key: storeKey, Obj: last}
		}
		s.forget(key)
		s.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
	}
}

func (s *sink) forget(key types.NamespacedName) {
	e := s.ledger.remove(key)
	for _, f := range s.onDeleted {
		f(key, e.hash)
	}
}

// evict removes the objects in ranges, and tells nobody.
func (s *sink) evict(ctx context.Context, ranges hashrange.Set) {
	for _, key := range s.ledger.keys(func(e entry) bool { return ranges.Has(e.hash) }) {
		s.ledger.remove(key)
		s.send(ctx, watch.Event{Type: watch.Deleted, Object: s.marker(key)})
	}
}

// barrier waits until the cache shows every event sent, unless ctx ends first.
func (s *sink) barrier(ctx context.Context) bool {
	m, reached := s.marker(types.NamespacedName{Name: barrierName}), make(chan struct{})
	// A handler that stayed would wake two goroutines for every event.
	handler, err := s.informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
		if heard, _ := obj.(*marker); heard == m {
			close(reached)
		}
	}}, 0)
	if err != nil {
		return false // The informer has stopped.
	}
	defer func() { _ = s.informer.RemoveEventHandler(handler) }()

	s.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
	select {
	case <-reached:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *sink) marker(key types.NamespacedName) *marker {
	return &marker{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: s.version}}
}
