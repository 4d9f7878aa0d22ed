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

// Observer hears of objects that come and go, before the cache shows it. It
// does not hear of evictions. Its methods must not block.
type Observer interface {
	Added(key types.NamespacedName)
	Deleted(key types.NamespacedName, hash uint64)
}

// sink changes the cache, by sending events to the Reflector.
type sink struct {
	cfg       *Config
	events    chan watch.Event
	informer  cache.SharedInformer
	ledger    *ledger
	progress  *progress
	observers []Observer
	hooks     evictionHooks
	// directory is nil except under the owner key.
	directory *directory
	// undecodable has the place, and the read, of each object that was left out.
	undecodable map[types.NamespacedName]entry

	// reads counts the reads that have begun, and barriers those that were passed.
	reads, barriers uint32
	// version goes on markers: the informer reports the last event's as its own.
	version string
	// noted is the ledger's size when Changed was last called for that, or its lowest since.
	noted int64
}

func (s *sink) send(ctx context.Context, event watch.Event) {
	select {
	case s.events <- event:
	case <-ctx.Done():
	}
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
	s.version = version
	switch {
	case event.Type != watch.Deleted:
		s.ledger.put(key, entry{Place: place, version: version, read: s.reads, barriers: s.barriers})
		s.cfg.Inspect(obj)
		if !cached {
			for _, o := range s.observers {
				o.Added(key)
			}
		}
		s.send(ctx, event)
		s.noteGrowth()
	case cached:
		s.forget(key)
		s.send(ctx, event)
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

// fill takes in the objects of a page that are still in ranges.
func (s *sink) fill(ctx context.Context, page []runtime.Object, ranges hashrange.Set) {
	for _, item := range page {
		obj := item.(metav1.Object)
		hash := s.cfg.Key.Hash(obj)
		if !ranges.Has(hash) {
			continue
		}
		if p, undecodable := item.(*placeholder); undecodable {
			s.leaveOut(p, hashrange.At(hash))
			continue
		}
		key := keyOf(obj)
		switch e, cached := s.ledger.get(key); {
		case !cached:
		case e.Hash != hash && ranges.Has(e.Hash):
			// This read speaks for both objects, even if the versions went backwards.
			s.inferDeletion(ctx, key)
		case e.version != "" && e.version == obj.GetResourceVersion():
			e.read = s.reads
			s.ledger.put(key, e)
			continue
		}
		s.apply(ctx, watch.Event{Type: watch.Added, Object: item}, obj, hashrange.At(hash))
	}
	s.publishUndecodable(ctx)
}

// sweep deletes the objects in ranges that the latest read did not find.
func (s *sink) sweep(ctx context.Context, ranges hashrange.Set) {
	missing := func(e entry) bool { return e.read != s.reads && ranges.Has(e.Hash) }
	for _, key := range s.ledger.keys(missing) {
		s.inferDeletion(ctx, key)
	}
	s.forgetUndecodable(missing)
	s.publishUndecodable(ctx)
}

// inferDeletion reports a real deletion whose event was missed, with a
// tombstone, as a Reflector's relist does.
func (s *sink) inferDeletion(ctx context.Context, key types.NamespacedName) {
	// The tombstone holds the last state. One barrier brings the cache up to
	// date for every entry that is older than it.
	if e, _ := s.ledger.get(key); e.barriers == s.barriers {
		s.barrier(ctx)
	}
	m := s.marker(key)
	storeKey := cache.NamespacedNameAsObjectName(key).String()
	if last, exists, _ := s.informer.GetStore().GetByKey(storeKey); exists {
		m.tombstone = &cache.DeletedFinalStateUnknown{Key: storeKey, Obj: last}
	}
	s.forget(key)
	s.send(ctx, watch.Event{Type: watch.Deleted, Object: m})
}

func (s *sink) forget(key types.NamespacedName) {
	e := s.ledger.remove(key)
	for _, o := range s.observers {
		o.Deleted(key, e.Hash)
	}
}

// evict removes the objects that only the lost ranges had a use for, and tells no handler.
func (s *sink) evict(ctx context.Context, lost, kept hashrange.Set) {
	evicted, disowned := s.ledger.keep(kept, lost)
	for _, key := range evicted {
		s.withdraw(ctx, key)
	}
	s.hooks.call(append(evicted, disowned...), s.progress.changed)
	s.forgetUndecodable(func(e entry) bool { return !e.In(kept) })
	s.publishUndecodable(ctx)
}

// withdraw takes an object that still exists out of the cache.
func (s *sink) withdraw(ctx context.Context, key types.NamespacedName) {
	if s.directory != nil {
		s.directory.sendAway(key)
	}
	s.send(ctx, watch.Event{Type: watch.Deleted, Object: s.marker(key)})
}

// barrier waits until the cache shows every event sent, unless ctx ends first.
// It costs a pass over the cache, which a new handler is told of.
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
		s.barriers++
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *sink) marker(key types.NamespacedName) *marker {
	return &marker{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: s.version}}
}
