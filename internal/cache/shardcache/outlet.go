// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	"k8s.io/client-go/tools/cache"
)

// outlet is the way to the stock informer.
type outlet struct {
	informer cache.SharedInformer
	events   chan watch.Event
	audience *audience
	// first collects the objects of the Reflector's list. It is nil once that has been returned.
	first map[types.NamespacedName]runtime.Object
	// version goes on markers: the informer reports the last event's as its own.
	version string

	// barriers counts those that were passed. handler hears of them, if it is set.
	barriers uint32
	handler  cache.ResourceEventHandlerRegistration
}

func newOutlet() *outlet {
	return &outlet{
		events: make(chan watch.Event), first: map[types.NamespacedName]runtime.Object{},
		audience: &audience{handlers: map[cache.ResourceEventHandlerRegistration]*unmarked{}},
	}
}

// inOrder reports whether the stock informer's queue keeps the order of events, and passes them all on.
func inOrder() bool {
	return features.FeatureGates().Enabled(features.InOrderInformers)
}

func (o *outlet) send(ctx context.Context, event watch.Event) {
	switch {
	case o.first == nil:
		if event.Type == watch.Deleted {
			o.audience.sent.Add(1)
		}
		select {
		case o.events <- event:
		case <-ctx.Done():
		}
	case event.Type == watch.Bookmark:
	case event.Type == watch.Deleted:
		delete(o.first, keyOf(event.Object.(metav1.Object)))
	default:
		o.first[keyOf(event.Object.(metav1.Object))] = event.Object
	}
}

func (o *outlet) marker(key types.NamespacedName) *marker {
	return &marker{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: o.version}}
}

// barrier waits until the cache shows every event sent, unless ctx ends first.
// Adding its handler costs a pass over the cache, and keeping it wakes two
// goroutines for every event. So it is kept only if barriers are to be quick.
func (o *outlet) barrier(ctx context.Context, quick bool) bool {
	if o.first != nil {
		return true
	}
	m, reached := o.marker(types.NamespacedName{Name: barrierName}), make(chan struct{})
	event := watch.Event{Type: watch.Deleted, Object: m}
	switch {
	case !inOrder():
		m.content = knock{sync.OnceFunc(func() { close(reached) })}
		event.Type = watch.Added
	case o.addHandler() != nil:
		return false // The informer has stopped.
	default:
		m.reached = reached
		if !quick {
			defer o.removeHandler()
		}
	}
	o.send(ctx, event)
	select {
	case <-reached:
		o.barriers++
		return true
	case <-ctx.Done():
		return false
	}
}

func (o *outlet) addHandler() (err error) {
	if o.handler == nil {
		o.handler, err = o.informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
			if m, ok := obj.(*marker); ok && m.reached != nil {
				close(m.reached)
			}
		}}, 0)
	}
	return err
}

func (o *outlet) removeHandler() {
	_ = o.informer.RemoveEventHandler(o.handler) // This fails only for another informer's.
	o.handler = nil
}
