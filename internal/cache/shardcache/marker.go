// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
)

// marker is the object of an event that the feed makes up. As a Deleted event
// it removes its key from the cache, and handlers hear nothing of it unless it
// has a tombstone. Being a type of its own, no stored object can pass for one.
type marker struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	// tombstone is set for a real deletion that was inferred from a read.
	tombstone *cache.DeletedFinalStateUnknown
	// bygone is set for one that a read has overtaken.
	bygone *bygone
	// reached is set for a barrier, and is closed when that has passed through the cache.
	reached chan struct{}
	// content, if set, takes the marker's place once it has passed the Reflector, which needs a runtime.Object.
	content any
}

// barrierName is the key of no object: a name cannot hold a percent sign.
const barrierName = "%barrier"

func (m *marker) DeepCopyObject() runtime.Object {
	c := *m
	return &c
}

// markerless is the stock informer, whose handlers hear of no marker.
type markerless struct {
	cache.SharedIndexInformer
	audience *audience
}

// AddEventHandlerWithOptions is the one way in which a readers.Informer adds its handlers.
func (i markerless) AddEventHandlerWithOptions(h cache.ResourceEventHandler, opts cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	handler := &unmarked{Handler: h.(*readers.Handler), audience: i.audience}
	registration, err := i.SharedIndexInformer.AddEventHandlerWithOptions(handler, opts)
	if err == nil {
		i.audience.add(registration, handler)
	}
	return registration, err
}

func (i markerless) RemoveEventHandler(registration cache.ResourceEventHandlerRegistration) error {
	err := i.SharedIndexInformer.RemoveEventHandler(registration)
	if err == nil {
		i.audience.remove(registration)
	}
	return err
}

type unmarked struct {
	*readers.Handler
	audience *audience
	// heard is how many of the outlet's Deleted events it is past. The audience's lock guards it.
	heard uint64
}

func (h *unmarked) OnDelete(obj any) {
	defer h.audience.returned(h)
	switch m, ok := obj.(*marker); {
	case !ok:
		h.Handler.OnDelete(obj)
	case m.bygone != nil:
		m.bygone.tell(h.Handler)
	case m.tombstone != nil:
		h.Handler.OnDelete(*m.tombstone)
	default:
		h.OnEviction(keyOf(m))
	}
}

// unwrap is the stock informer's transform.
func unwrap(obj any) (any, error) {
	if m, ok := obj.(*marker); ok && m.content != nil {
		return m.content, nil
	}
	return obj, nil
}

// knock is a barrier's content for the queue that client-go uses without its gate InOrderInformers,
// which drops the deletion of an unknown key. The store asks a knock for its name, and refuses it for having none.
type knock struct {
	reached func()
}

// GetObjectMeta implements metav1.ObjectMetaAccessor.
func (k knock) GetObjectMeta() metav1.Object {
	k.reached()
	return nil
}
