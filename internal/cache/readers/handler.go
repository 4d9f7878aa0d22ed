// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"context"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Handler runs an event handler as a Reader. Its Lists are walks. Its Gets borrow
// for the replica's own objects, since a filter may drop a key on what they say.
type Handler struct {
	inner    cache.ResourceEventHandler
	informer *Informer
	table    *Table
	// registration and claimed are guarded by the Registry's lock.
	registration cache.ResourceEventHandlerRegistration
	claimed      bool
	// release is set once the handler is to hear of every object.
	release atomic.Pointer[func()]

	// mu is held during each call, so that a replay overlaps none.
	mu sync.Mutex
	// refused has the objects of other replicas for which it wanted to borrow.
	refused map[types.NamespacedName]metav1.Object
}

// Resource names the handler's informer.
func (h *Handler) Resource() string {
	return h.informer.source.Name
}

// Sharded reports whether that informer is.
func (h *Handler) Sharded() bool {
	return h.informer.source.Cache != nil
}

// HearAll has the handler hear of every object, and borrow for each. The reason is for the log.
func (h *Handler) HearAll(reason string) {
	release := func() {}
	if h.Sharded() {
		release = h.informer.source.KeepWhole(reason)
	}
	if old := h.release.Swap(&release); old != nil {
		(*old)()
	}
}

// OnAdd implements cache.ResourceEventHandler.
func (h *Handler) OnAdd(obj any, isInInitialList bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.call(obj, func() { h.inner.OnAdd(obj, isInInitialList) })
}

// OnUpdate implements cache.ResourceEventHandler.
func (h *Handler) OnUpdate(old, obj any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.call(obj, func() { h.inner.OnUpdate(old, obj) })
}

// OnDelete implements cache.ResourceEventHandler.
func (h *Handler) OnDelete(obj any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := obj
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		last = tombstone.Obj
	}
	h.forget(h.call(last, func() { h.inner.OnDelete(obj) }))
}

// Replay runs do in the handler's place, for the object that store has under key. It never follows that object's deletion.
func (h *Handler) Replay(store cache.Store, key string, do func(obj metav1.Object)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	item, _, _ := store.GetByKey(key)
	if obj, ok := item.(metav1.Object); ok {
		h.call(obj, func() { do(obj) })
	}
}

// OnEviction is for an object that has left the cache and still exists. The inner handler hears nothing.
func (h *Handler) OnEviction(key types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forget(key)
}

func (h *Handler) forget(key types.NamespacedName) {
	delete(h.refused, key)
	h.table.Forget(key, "")
}

func (h *Handler) call(item any, do func()) types.NamespacedName {
	g := h.table.registry
	obj, ok := item.(metav1.Object)
	if !ok || !g.Enabled() {
		do()
		return types.NamespacedName{}
	}
	r := &Reader{Role: Bystander, Subject: h.subject(obj)}
	if r.Everywhere || r.Place.In(g.share()) {
		r.Role = Event
	}
	// A read fails only once its informer has stopped.
	_ = h.table.run(context.Background(), r, func(context.Context) bool {
		do()
		return true
	})
	if r.refused.Load() {
		h.refused[r.Key] = obj
	} else {
		delete(h.refused, r.Key)
	}
	return r.Key
}

func (h *Handler) subject(obj metav1.Object) Subject {
	return Subject{
		Key:        types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()},
		Place:      h.informer.source.Place(obj),
		Primary:    h.informer.primary,
		Everywhere: h.release.Load() != nil,
	}
}

// replayGained delivers the add that a gain would have, had the object not been cached already.
func (h *Handler) replayGained() {
	h.mu.Lock()
	defer h.mu.Unlock()
	share := h.table.registry.share()
	for _, obj := range h.refused {
		if h.informer.source.Place(obj).In(share) {
			h.call(obj, func() { h.inner.OnAdd(obj, false) })
		}
	}
}

func (h *Handler) close() {
	if release := h.release.Swap(nil); release != nil {
		(*release)()
	}
	// A handler may be removing itself.
	go func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.table.close()
	}()
}
