// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Source describes an informer.
type Source struct {
	// Name names the resource.
	Name string
	// Place says whose an object is.
	Place func(metav1.Object) hashrange.Place
	// Cache and KeepWhole are nil for an informer that is whole.
	Cache     Lender
	KeepWhole func(reason string) (release func())
}

// Informer runs each event handler of another as a Handler.
type Informer struct {
	// Embedded, so that methods which client-go adds need no change here.
	cache.SharedIndexInformer

	registry *Registry
	source   Source
	primary  []Lender
}

// Wrap returns the Informer for inner.
func (g *Registry) Wrap(inner cache.SharedIndexInformer, source Source) *Informer {
	return &Informer{SharedIndexInformer: inner, registry: g, source: source, primary: []Lender{source.Cache}}
}

// AddEventHandler implements cache.SharedInformer.
func (i *Informer) AddEventHandler(h cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, cache.HandlerOptions{})
}

// AddEventHandlerWithResyncPeriod implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithResyncPeriod(h cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, cache.HandlerOptions{ResyncPeriod: &resync})
}

// AddEventHandlerWithOptions implements cache.SharedInformer.
func (i *Informer) AddEventHandlerWithOptions(inner cache.ResourceEventHandler, opts cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	g := i.registry
	h := &Handler{inner: inner, informer: i, table: g.NewTable(), refused: map[types.NamespacedName]metav1.Object{}}
	if r := g.Current(); g.Enabled() && (r.Role == Unmanaged || r.starter.Load()) {
		h.HearAll("a controller that was started at run time has a handler for it, added by " + Caller().String())
	}
	registration, err := i.SharedIndexInformer.AddEventHandlerWithOptions(h, opts)
	if err != nil {
		h.close()
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	h.registration = registration
	g.handlers = append(g.handlers, h)
	return registration, nil
}

// RemoveEventHandler implements cache.SharedInformer.
func (i *Informer) RemoveEventHandler(registration cache.ResourceEventHandlerRegistration) error {
	if err := i.SharedIndexInformer.RemoveEventHandler(registration); err != nil {
		return err
	}
	i.remove(func(h *Handler) bool { return h.registration == registration })
	return nil
}

// Close forgets the handlers of an informer that has stopped, and returns what they have borrowed.
func (i *Informer) Close() {
	i.remove(func(*Handler) bool { return true })
}

func (i *Informer) remove(match func(*Handler) bool) {
	g := i.registry
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handlers = slices.DeleteFunc(g.handlers, func(h *Handler) bool {
		removed := h.informer == i && match(h)
		if removed {
			h.close()
		}
		return removed
	})
}

// Handler returns that of a registration, or nil once it has been removed.
func (i *Informer) Handler(registration cache.ResourceEventHandlerRegistration) *Handler {
	i.registry.mu.Lock()
	defer i.registry.mu.Unlock()
	for _, h := range i.registry.handlers {
		if h.registration == registration {
			return h
		}
	}
	return nil
}

// HasHandlers reports whether anything would hear of an event.
func (i *Informer) HasHandlers() bool {
	i.registry.mu.Lock()
	defer i.registry.mu.Unlock()
	return slices.ContainsFunc(i.registry.handlers, func(h *Handler) bool { return h.informer == i })
}

// NewHandlers returns those that were added since it was last called.
func (g *Registry) NewHandlers() (added []*Handler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, h := range g.handlers {
		if !h.claimed {
			h.claimed = true
			added = append(added, h)
		}
	}
	return added
}
