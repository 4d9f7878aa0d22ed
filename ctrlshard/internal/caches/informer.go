// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// Watcher is a divided controller.
type Watcher interface {
	// Watch is to call add once, with the handler that is to stand for h. remove is called when that hears no more.
	Watch(i Informer, h toolscache.ResourceEventHandler, add func(toolscache.ResourceEventHandler) (*readers.Handler, error)) (remove func(), err error)
}

// Informer is one as a Watcher sees it.
type Informer struct {
	Kind Kind
	// Store has what is cached. Reading it borrows nothing.
	Store toolscache.Store
	// Place says where an object is cached. It is nil for an informer that is whole.
	Place func(metav1.Object) hashrange.Place
}

// claim is a Watcher's handler on its way to the informers of a type.
type claim struct {
	toolscache.ResourceEventHandler
	watcher Watcher
	taken   bool
}

// informer is one as the stock cache sees it.
type informer struct {
	adder
	deeperShared
	caches  *Caches
	view    Informer
	readers *readers.Informer
	// sharded is nil if it is whole.
	sharded *replica.Informer

	mu       sync.Mutex
	releases map[toolscache.ResourceEventHandlerRegistration]func()
}

func newWhole(c *Caches, kind Kind, stock toolscache.SharedIndexInformer) *informer {
	wrapped := c.replica.WrapWhole(stock)
	return newInformer(c, Informer{Kind: kind, Store: stock.GetStore()}, wrapped, wrapped)
}

func newSharded(c *Caches, kind Kind, sharded *replica.Informer) *informer {
	place := func(obj metav1.Object) hashrange.Place { return c.replica.Place(sharded, obj) }
	i := newInformer(c, Informer{Kind: kind, Store: sharded.Cached(), Place: place}, sharded, sharded.Informer.Informer)
	i.sharded = sharded
	return i
}

func newInformer(c *Caches, view Informer, inner toolscache.SharedIndexInformer, handlers *readers.Informer) *informer {
	i := &informer{deeperShared: deeperShared{inner}, caches: c, view: view, readers: handlers, releases: map[toolscache.ResourceEventHandlerRegistration]func(){}}
	i.adder = i.add
	return i
}

func (i *informer) add(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (registration toolscache.ResourceEventHandlerRegistration, err error) {
	add := func(h toolscache.ResourceEventHandler) (*readers.Handler, error) {
		registration, err = i.readers.AddEventHandlerWithOptions(h, opts)
		return i.readers.Handler(registration), err
	}
	release := func() {}
	client, isClient := h.(consistentClient)
	switch c, claimed := h.(*claim); {
	case claimed:
		c.taken = true
		release, err = c.watcher.Watch(i.view, c.ResourceEventHandler, add)
	case i.sharded != nil && isClient:
		w := newWrites(i.caches, i.sharded, client)
		release = w.start()
		_, err = add(w)
	default:
		if i.sharded != nil {
			release = i.sharded.KeepWhole("it has an event handler that is not a divided controller's")
		}
		_, err = add(everywhere{h, i.caches.replica.Readers})
	}
	if err != nil {
		release()
		return nil, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.releases[registration] = release
	return registration, nil
}

// RemoveEventHandler implements toolscache.SharedInformer.
func (i *informer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	if err := i.readers.RemoveEventHandler(registration); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if release, ok := i.releases[registration]; ok {
		release()
		delete(i.releases, registration)
	}
	return nil
}

// RunWithContext implements toolscache.SharedInformer.
func (i *informer) RunWithContext(ctx context.Context) {
	i.SharedIndexInformer.RunWithContext(ctx)
	if ctx.Err() == nil {
		return // It was running already.
	}
	i.readers.Close()
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, release := range i.releases {
		release()
	}
	clear(i.releases)
}

// everywhere is a handler that looks for all keys, and not for its replica's. So its Lists are no walks.
type everywhere struct {
	inner   toolscache.ResourceEventHandler
	readers *readers.Registry
}

func (h everywhere) call(do func()) {
	// A read fails only once its informer has stopped.
	_ = h.readers.Serve(context.Background(), func(context.Context) {
		h.readers.Current().Insist()
		do()
	})
}

func (h everywhere) OnAdd(obj any, initial bool) { h.call(func() { h.inner.OnAdd(obj, initial) }) }
func (h everywhere) OnUpdate(old, obj any)       { h.call(func() { h.inner.OnUpdate(old, obj) }) }
func (h everywhere) OnDelete(obj any)            { h.call(func() { h.inner.OnDelete(obj) }) }
