// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/ctrlshard/internal/caches"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// watches are a controller's event handlers in the manager's cache.
type watches struct {
	replica *replica.Replica
	primary caches.Kind
	gate    *replica.Gate
	// causes has the *cause of each *readers.Reader that is a call of one.
	causes sync.Map

	mu sync.Mutex
	// No element of all is ever overwritten.
	all []*watch
}

// Watch implements caches.Watcher. It holds the lock, or a replay could miss a handler that has already dropped a key.
func (ws *watches) Watch(i caches.Informer, h toolscache.ResourceEventHandler, add func(toolscache.ResourceEventHandler) (*readers.Handler, error)) (remove func(), err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := &watch{Informer: i, watches: ws, inner: h}
	w.handler, err = add(w)
	if w.handler != nil {
		ws.all = append(ws.all, w)
	}
	return func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		ws.all = slices.DeleteFunc(slices.Clone(ws.all), func(other *watch) bool { return other == w })
	}, err
}

func (ws *watches) list() []*watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.all
}

// exists reports whether a key's object is cached.
func (ws *watches) exists(key types.NamespacedName) bool {
	name := toolscache.NamespacedNameAsObjectName(key).String()
	return slices.ContainsFunc(ws.list(), func(w *watch) bool {
		_, cached, _ := w.Store.GetByKey(name)
		return cached && w.Kind.Is(ws.primary)
	})
}

// replay tells the handlers of the objects that could lead to a key in gained. Those of the
// share so far are left out, since a handler may be counting on their events to come once.
func (ws *watches) replay(gained hashrange.Set) {
	before := ws.replica.Engine.Admitted().Minus(gained)
	for _, w := range ws.list() {
		for _, key := range w.Store.ListKeys() {
			w.handler.Replay(w.Store, key, func(obj metav1.Object) {
				if w.Place == nil || w.Place(obj).In(gained) || !w.Place(obj).In(before) {
					w.call(obj, cause{gained: gained}, func() { w.inner.OnAdd(obj, true) })
				}
			})
		}
	}
}

// cause returns that of the handler which is calling, or nil.
func (ws *watches) cause() *cause {
	found, _ := ws.causes.Load(ws.replica.Readers.Current())
	c, _ := found.(*cause)
	return c
}

// cause is why a handler is called.
type cause struct {
	// changed is set unless the object is of an informer's first list, or of a replay. gained is set in the latter.
	changed bool
	gained  hashrange.Set
	// deleted is the key of a primary object, if that has been.
	deleted types.NamespacedName
	// owned is set if the object is this replica's, and only those at place need have heard of it.
	owned bool
	place hashrange.Place
}

func (c *cause) deletes(key types.NamespacedName) bool {
	return key.Name != "" && key == c.deleted
}

// isUnheard reports whether the replica of a hash may not know of the event.
func (c *cause) isUnheard(hash uint64) bool {
	return c.owned && hash != c.place.Hash && hash != c.place.Also
}

// watch is one handler on one informer.
type watch struct {
	caches.Informer
	watches *watches
	inner   toolscache.ResourceEventHandler
	handler *readers.Handler
}

// call answers every Get of the handler's for an object that is this replica's, or that has changed.
// Any other is only there to lead to this replica's keys, and borrowing for each would have every replica read everything.
func (w *watch) call(item any, c cause, do func()) {
	rep := w.watches.replica
	r := rep.Readers.Current()
	if c.changed || r.Role == readers.Event {
		r.Insist()
	}
	if obj, ok := item.(metav1.Object); ok && w.Place != nil {
		c.place = w.Place(obj)
		c.owned = rep.Engine.Owns(c.place.Hash)
	}
	w.watches.causes.Store(r, &c)
	defer w.watches.causes.Delete(r)
	do()
}

func (w *watch) OnAdd(obj any, initial bool) {
	w.call(obj, cause{changed: !initial}, func() { w.inner.OnAdd(obj, initial) })
}

func (w *watch) OnUpdate(old, obj any) {
	w.call(obj, cause{changed: true}, func() { w.inner.OnUpdate(old, obj) })
}

func (w *watch) OnDelete(item any) {
	last, c := item, cause{changed: true}
	if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		last = tombstone.Obj
	}
	if obj, ok := last.(metav1.Object); ok && w.Kind.Is(w.watches.primary) {
		c.deleted = types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
		// A predicate may keep the key from ever being reconciled again.
		w.watches.gate.Forget(replica.Key{Name: c.deleted})
	}
	w.call(last, c, func() { w.inner.OnDelete(item) })
}
