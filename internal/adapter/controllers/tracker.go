// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/tracker"

	"github.com/knshard/knshard/internal/cache/readers"
)

// followingTracker is knative's tracker, except that the replica watches what is
// referred to, and forgets the references of keys that have moved away.
type followingTracker struct {
	construction *construction
	lease        time.Duration

	mu sync.RWMutex
	// runner is nil until the constructor has returned, and for good if the controller is not the one that it returns.
	runner *runner
	// parts has one for each namespace that is referred to, since a stock tracker walks all its references to forget a key.
	parts map[string]*trackerPart
}

type trackerPart struct {
	tracker.Interface
	observers map[types.NamespacedName]observer
}

// observer has the hash of a key, if that is known. Under the UID key it outlasts the object.
type observer struct {
	hash   uint64
	placed bool
}

var errSecondController = errors.New("this tracker is of a second controller that a wrapped constructor has made, and cannot enqueue its keys: " +
	"give that controller a tracker of its own, with controller.WithTracker")

func newFollowingTracker(c *construction, lease time.Duration) *followingTracker {
	return &followingTracker{construction: c, lease: lease, parts: map[string]*trackerPart{}}
}

func (t *followingTracker) bind(r *runner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runner = r
	// A stock tracker would have called back at once.
	for _, part := range t.parts {
		for key := range part.observers {
			r.impl.EnqueueKey(key)
		}
	}
	if !r.gate.Everywhere {
		r.replica.Engine.OnShareChange(t.forgetLost)
	}
}

// Track implements tracker.Interface.
func (t *followingTracker) Track(ref corev1.ObjectReference, obj any) error {
	return t.TrackReference(tracker.Reference{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, obj)
}

// TrackReference implements tracker.Interface.
func (t *followingTracker) TrackReference(ref tracker.Reference, obj any) error {
	if err := t.record(ref, obj); err != nil {
		return err
	}
	t.construction.parts.Replica.Informers.FollowKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), readers.Scope{Namespace: ref.Namespace, Name: ref.Name})
	return nil
}

func (t *followingTracker) record(ref tracker.Reference, obj any) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.runner == nil && t.construction.done.Load() {
		return errSecondController
	}
	part := t.parts[ref.Namespace]
	if part == nil {
		part = &trackerPart{tracker.New(t.changed, t.lease), map[types.NamespacedName]observer{}}
	}
	if err := part.TrackReference(ref, obj); err != nil {
		return err
	}
	t.parts[ref.Namespace] = part
	key, _ := keyOf(obj)
	var o observer
	if t.runner != nil {
		p, ok := t.runner.gate.Place(key)
		o = observer{p.Hash, ok}
	}
	part.observers[key] = o
	return nil
}

// changed is the parts' callback, which runs with the lock held.
func (t *followingTracker) changed(key types.NamespacedName) {
	if t.runner != nil {
		t.runner.impl.EnqueueKey(key)
	}
}

// GetObservers implements tracker.Interface.
func (t *followingTracker) GetObservers(obj any) []types.NamespacedName {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if key, ok := keyOf(obj); ok && t.parts[key.Namespace] != nil {
		return t.parts[key.Namespace].GetObservers(obj)
	}
	return nil
}

// OnChanged implements tracker.Interface.
func (t *followingTracker) OnChanged(obj any) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if key, ok := keyOf(obj); ok && t.parts[key.Namespace] != nil {
		t.parts[key.Namespace].OnChanged(obj)
	}
}

// OnDeletedObserver implements tracker.Interface.
func (t *followingTracker) OnDeletedObserver(obj any) {
	key, ok := keyOf(obj)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for namespace, part := range t.parts {
		if _, observes := part.observers[key]; observes {
			t.forget(namespace, key)
		}
	}
}

func (t *followingTracker) forgetLost() {
	t.mu.Lock()
	defer t.mu.Unlock()
	share := t.construction.parts.Replica.Engine.Share()
	for namespace, part := range t.parts {
		for key, o := range part.observers {
			if o.placed && !share.Has(o.hash) {
				t.forget(namespace, key)
			}
		}
	}
}

func (t *followingTracker) forget(namespace string, key types.NamespacedName) {
	part := t.parts[namespace]
	delete(part.observers, key)
	if len(part.observers) == 0 {
		delete(t.parts, namespace)
		return
	}
	part.OnDeletedObserver(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
}

func keyOf(obj any) (types.NamespacedName, bool) {
	o, err := kmeta.DeletionHandlingAccessor(obj)
	if err != nil {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}, true
}
