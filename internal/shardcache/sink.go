// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// Observer hears of objects that come and go, before the cache shows it. It
// does not hear of evictions. Its methods must not block.
type Observer interface {
	Added(key types.NamespacedName)
	Deleted(key types.NamespacedName, hash uint64)
}

// sink changes the cache, by sending events to the Reflector.
type sink struct {
	cfg    *Config
	outlet *outlet
	ledger *ledger
	views  *views
	// extent is what it has been told to hold.
	extent    extent
	observers []Observer
	hooks     *evictionHooks
	// directory is nil unless the keeper is byName.
	directory *directory
	// undecodable has the place, and the read, of each object that was left out.
	undecodable map[types.NamespacedName]entry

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
		s.inferDeletion(ctx, key)
		cached = false
	}
	s.outlet.version = version
	switch {
	case event.Type != watch.Deleted:
		s.ledger.put(key, entry{Place: place, version: version, barriers: s.outlet.barriers})
		s.cfg.Inspect(obj)
		if !cached {
			for _, o := range s.observers {
				o.Added(key)
			}
		}
		s.outlet.send(ctx, event)
		s.noteGrowth()
	case cached:
		s.forget(key)
		s.outlet.send(ctx, event)
	}
	if e, was := s.undecodable[key]; was && s.sameObject(e, place) {
		s.dropUndecodable(ctx, key)
	}
}

// noteGrowth lets the cache be stopped before it is more than a page over the memory limit.
func (s *sink) noteGrowth() {
	bytes := s.ledger.bytes.Load()
	if s.noted = min(s.noted, bytes); s.cfg.PageBytes > 0 && bytes-s.noted > s.cfg.PageBytes/4 {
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
		visit(key, e)
	}
	s.ledger.keys(func(key types.NamespacedName, e entry) bool {
		visit(key, e)
		return false
	})
}

// sweep deletes the objects that a read has shown to be gone.
func (s *sink) sweep(ctx context.Context, gone func(types.NamespacedName, entry) bool) {
	for _, key := range s.ledger.keys(gone) {
		s.inferDeletion(ctx, key)
	}
	s.forgetUndecodable(ctx, gone)
}

// inferDeletion reports a real deletion whose event was missed, with a
// tombstone, as a Reflector's relist does.
func (s *sink) inferDeletion(ctx context.Context, key types.NamespacedName) {
	// The tombstone holds the last state. One barrier brings the cache up to
	// date for every entry that is older than it.
	if e, _ := s.ledger.get(key); e.barriers == s.outlet.barriers {
		s.barrier(ctx)
	}
	m := s.outlet.marker(key)
	storeKey := cache.NamespacedNameAsObjectName(key).String()
	if last, exists, _ := s.outlet.informer.GetStore().GetByKey(storeKey); exists {
		m.tombstone = &cache.DeletedFinalStateUnknown{Key: storeKey, Obj: last}
	}
	s.forget(key)
	s.outlet.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
}

func (s *sink) forget(key types.NamespacedName) {
	e := s.ledger.remove(key)
	for _, o := range s.observers {
		o.Deleted(key, e.Hash)
	}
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
	// Readers wait for the barriers of loans.
	return s.outlet.barrier(ctx, s.extent.borrows)
}
