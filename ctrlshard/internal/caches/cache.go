// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/replica"
)

// shardedCache tells the informers who is calling.
type shardedCache struct {
	cache.Cache
	replica *replica.Replica
}

// Get implements client.Reader.
func (c *shardedCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.read(ctx, func() error { return c.Cache.Get(ctx, key, obj, opts...) })
}

// List implements client.Reader.
func (c *shardedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.read(ctx, func() error { return c.Cache.List(ctx, list, opts...) })
}

func (c *shardedCache) read(ctx context.Context, read func() error) (err error) {
	g := c.replica.Readers
	switch r := g.Of(ctx); {
	case r.Role != readers.Background:
	case ctx.Value(http.ServerContextKey) != nil:
		// A webhook has no use for later changes. A read that fails says so itself.
		_ = g.Serve(ctx, func(ctx context.Context) { err = g.Call(ctx, read) })
		return err
	case r.Leads && controller.ReconcileIDFromContext(ctx) != "":
		// Nothing else holds back a controller that runs on the leader.
		if stale := c.replica.Engine.Stale(); len(stale) > 0 {
			return fmt.Errorf("the caches of %q cannot catch up with the API server", stale)
		}
	}
	return g.Call(ctx, read)
}

// GetInformer implements cache.Informers.
func (c *shardedCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformer(ctx, obj, opts...)
	return seenBy(ctx, i), err
}

// GetInformerForKind implements cache.Informers.
func (c *shardedCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformerForKind(ctx, gvk, opts...)
	return seenBy(ctx, i), err
}

type watcherKey struct{}

// WithWatcher makes w the controller of the handlers that are added to the informers which are got with the context. It may be nil.
func WithWatcher(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, watcherKey{}, w)
}

// seenBy keeps the methods that a program may expect of a stock informer.
func seenBy(ctx context.Context, i cache.Informer) cache.Informer {
	w, _ := ctx.Value(watcherKey{}).(Watcher)
	if w == nil || i == nil {
		return i
	}
	add := adder(func(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
		claimed := &claim{ResourceEventHandler: h, watcher: w}
		registration, err := i.AddEventHandlerWithOptions(claimed, opts)
		if err == nil && !claimed.taken {
			return nil, errors.New("ctrlshard did not make this informer: have the program's NewCache pass cache.Options.NewInformer on")
		}
		return registration, err
	})
	if shared, ok := i.(toolscache.SharedIndexInformer); ok {
		return struct {
			adder
			deeperShared
		}{add, deeperShared{shared}}
	}
	return struct {
		adder
		deeper
	}{add, deeper{i}}
}

// These put an informer's methods below those of an adder, which so take their place.
type (
	deeper       struct{ cache.Informer }
	deeperShared struct{ toolscache.SharedIndexInformer }
)

// adder has an informer's three ways to add a handler.
type adder func(toolscache.ResourceEventHandler, toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error)

func (add adder) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return add(h, toolscache.HandlerOptions{})
}

func (add adder) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, resync time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return add(h, toolscache.HandlerOptions{ResyncPeriod: &resync})
}

func (add adder) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return add(h, opts)
}
