// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// sink changes the cache, by sending events to the Reflector.
type sink struct {
	cfg    *Config
	outlet *outlet
	ledger *ledger
	views  *views
	// extent is what it has been told to hold.
	extent      extent
	observers   observers
	transformer *transformer
	hooks       *evictionHooks
	// directory is nil unless the keeper is byName.
	directory *directory
	// undecodable has the place, and the read, of each object that was left out.
	undecodable map[types.NamespacedName]omission
	// unpublished is set while the view lacks one of those.
	unpublished bool
	inferred    inferences
	// awaited is set once CatchUp has been called.
	awaited bool

	// noted is the ledger's size when Changed was last called for that, or its lowest since.
	noted int64
}

// apply takes in an event for an object in a wanted range.
func (s *sink) apply(ctx context.Context, event watch.Event, obj metav1.Object, place hashrange.Place) {
	if p, undecodable := obj.(*placeholder); undecodable {
		s.applyUndecodable(ctx, event.Type == watch.Deleted, p, place)
		return
	}
	key, version := keyOf(obj), obj.GetResourceVersion()
	old, cached := s.ledger.get(key)
	if cached && !s.sameObject(old, place) {
		// Two objects have had this name. Their UIDs lie in ranges that were
		// read at different versions, so either can arrive first.
		if !newer(version, old.version) {
			return
		}
		s.inferDeletion(ctx, key, version)
		cached = false
	}
	s.outlet.version = version
	if (cached || event.Type != watch.Deleted) && !s.pass(ctx, event, obj, place, cached) {
		return
	}
	if e, was := s.undecodable[key]; was && s.sameObject(e.entry, place) {
		s.dropUndecodable(ctx, key)
	}
}

// pass sends an event through the transform to the cache. It is false if the transform fails.
func (s *sink) pass(ctx context.Context, event watch.Event, obj metav1.Object, place hashrange.Place, cached bool) bool {
	// The transform may change obj.
	key, version, deleted := keyOf(obj), obj.GetResourceVersion(), event.Type == watch.Deleted
	if !deleted {
		s.cfg.Inspect(obj)
	}
	content, transformed, err := s.transformer.apply(event.Object)
	if err != nil {
		s.reject(ctx, deleted, obj, place, err)
		return false
	}
	if transformed {
		m := s.outlet.marker(key)
		m.content = content
		event.Object = m
	}
	if deleted {
		s.forget(key)
	} else {
		s.ledger.put(key, entry{Place: place, version: version, barriers: s.outlet.barriers, bytes: memory.Weigh(content) + overhead})
	}
	if !cached {
		s.observers.added(key)
	}
	s.outlet.send(ctx, event)
	s.noteGrowth()
	return true
}

// growthStep is how far the cache may grow before the memory limit is looked at again.
const growthStep = 512 << 10

func (s *sink) noteGrowth() {
	bytes := s.ledger.bytes.Load()
	s.noted = min(s.noted, bytes)
	if bytes-s.noted > growthStep {
		s.noted = bytes
		s.cfg.Changed()
	}
}

// sameObject reports whether e stands for the object of its name that is at
// place. Only under the UID key does another place mean another object.
func (s *sink) sameObject(e entry, place hashrange.Place) bool {
	return s.cfg.Key != hashrange.UID || e.Place == place
}

// found notes that a read has found the object at place.
func (s *sink) found(key types.NamespacedName, place hashrange.Place, read uint32) {
	s.ledger.found(key, place, read)
	if e, leftOut := s.undecodable[key]; leftOut && e.Place == place {
		e.read = read
		s.undecodable[key] = e
	}
}

// each visits the objects that are cached, and those that were left out.
func (s *sink) each(visit func(types.NamespacedName, entry)) {
	for key, e := range s.undecodable {
		visit(key, e.entry)
	}
	s.ledger.keys(func(key types.NamespacedName, e entry) bool {
		visit(key, e)
		return false
	})
}

// sweep deletes the objects that a read at version has shown to be gone.
func (s *sink) sweep(ctx context.Context, version string, gone func(types.NamespacedName, entry) bool) {
	for _, key := range s.ledger.keys(gone) {
		s.inferDeletion(ctx, key, version)
	}
	s.forgetUndecodable(ctx, gone)
}

// inferDeletion reports a real deletion whose event was missed, with a
// tombstone, as a Reflector's relist does. The object was gone by that version.
func (s *sink) inferDeletion(ctx context.Context, key types.NamespacedName, by string) {
	// The tombstone holds the last state. One barrier brings the cache up to
	// date for every entry that is older than it.
	e, _ := s.ledger.get(key)
	if e.barriers == s.outlet.barriers {
		s.barrier(ctx)
	}
	m := s.outlet.marker(key)
	storeKey := cache.NamespacedNameAsObjectName(key).String()
	if last, exists, _ := s.outlet.informer.GetStore().GetByKey(storeKey); exists {
		m.tombstone = &cache.DeletedFinalStateUnknown{Key: storeKey, Obj: last}
	}
	s.forget(key)
	s.inferred[key] = append(s.inferred[key], inference{e, by})
	s.outlet.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
}

func (s *sink) forget(key types.NamespacedName) {
	s.observers.deleted(key, s.ledger.remove(key).Hash)
}

// hold evicts what the cache has no more use for, and tells no handler.
func (s *sink) hold(ctx context.Context, h extent, ls *loans) {
	s.extent = h
	wanted := func(key types.NamespacedName, place hashrange.Place) bool {
		return place.In(h.cached) || h.byName && ls.hasName(key)
	}
	evicted, disowned := s.ledger.keep(h.share, wanted)
	for _, key := range evicted {
		s.withdraw(ctx, key)
	}
	// Whoever keeps the type whole still has a use for each key's state.
	if s.views.Load().whole == 0 {
		s.hooks.call(append(evicted, disowned...))
	}
	s.forgetUndecodable(ctx, func(key types.NamespacedName, e entry) bool { return !wanted(key, e.Place) })
}

// withdraw takes an object that still exists out of the cache.
func (s *sink) withdraw(ctx context.Context, key types.NamespacedName) {
	if s.directory != nil {
		s.directory.sendAway(key)
	}
	s.outlet.send(ctx, watch.Event{Type: watch.Deleted, Object: s.outlet.marker(key)})
}

// barrier waits until the cache shows every event sent, unless ctx ends first.
func (s *sink) barrier(ctx context.Context) bool {
	// Readers wait for the barriers of loans, and for those of CatchUp.
	return s.outlet.barrier(ctx, s.extent.borrows || s.awaited)
}
