// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// A CRD's schema is often looser than its Go type, so the server may hold an
// object that a typed client cannot decode. That client then fails the whole
// page, or ends the watch. This file decodes objects one at a time instead, and
// keeps account of those that are left out, and of those that the transform fails for.

// Lenient makes requests with a dynamic client, which can decode any object.
type Lenient struct {
	List  func(context.Context, Request) (*unstructured.UnstructuredList, error)
	Watch func(context.Context, Request) (watch.Interface, error)
	// Example is an empty object of the type.
	Example runtime.Object
}

// lenientPeriod is how long watches stay lenient after an event that may have
// been undecodable. That costs CPU, but spares a fresh read for each such event.
const lenientPeriod = 10 * time.Minute

// Undecodable is a set of objects. It is never changed once it is shared.
type Undecodable struct {
	// Keys are sorted, and in the form namespace/name.
	Keys []string
	// Hashes are those whose keys are to wait.
	Hashes hashrange.Set
}

func (u *Undecodable) has(key string) bool {
	_, found := slices.BinarySearch(u.Keys, key)
	return found
}

// placeholder stands for an object that could not be decoded or transformed.
type placeholder struct {
	metav1.PartialObjectMetadata
	err error
	// tolerated is set if it is the transform that has failed. A stock controller works on then, so no key waits.
	tolerated bool
}

func newPlaceholder(obj metav1.Object, err error) *placeholder {
	p := &placeholder{err: err}
	p.Namespace = obj.GetNamespace()
	p.Name = obj.GetName()
	p.UID = obj.GetUID()
	p.ResourceVersion = obj.GetResourceVersion()
	p.OwnerReferences = obj.GetOwnerReferences()
	return p
}

// omission is the record of an object that was left out.
type omission struct {
	entry
	tolerated bool
}

// decode returns an object like the example, or a placeholder.
func (l *Lenient) decode(item *unstructured.Unstructured) runtime.Object {
	obj := l.Example.DeepCopyObject()
	text, err := item.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, obj)
	}
	if err == nil {
		return obj
	}
	return newPlaceholder(item, err)
}

func (l *Lenient) page(ctx context.Context, r Request) (runtime.Object, error) {
	page, err := l.List(ctx, r)
	if err != nil {
		return nil, err
	}
	list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for i := range page.Items {
		list.Items = append(list.Items, l.decode(&page.Items[i]))
	}
	return list, nil
}

// maxNamed bounds the log lines for objects that are undecodable at one time.
const maxNamed = 20

// leaveOut records an object that could not be decoded. An earlier version
// stays in the cache, since removing it would look like a deletion.
func (s *sink) leaveOut(p *placeholder, place hashrange.Place) {
	key := keyOf(p)
	old, known := s.undecodable[key]
	if !known && len(s.undecodable) < maxNamed {
		effect := "Keys that share its hash wait until it is mended or deleted: under the namespace key, its whole namespace"
		if p.tolerated {
			effect = "A Get of it fails until it is mended or deleted"
		}
		s.cfg.Log.Error("An object cannot be decoded or transformed. "+effect,
			"resource", s.cfg.Name, "key", cache.NamespacedNameAsObjectName(key).String(), "error", p.err)
	}
	s.undecodable[key] = omission{entry{Place: place, read: old.read}, p.tolerated}
	s.unpublished = true
	if e, cached := s.ledger.get(key); cached && s.sameObject(e, place) {
		e.Place = place
		s.ledger.put(key, e)
	}
}

// reject is apply for an object that the transform has failed for. The cache keeps what it had, as stock's does.
func (s *sink) reject(ctx context.Context, deleted bool, obj metav1.Object, place hashrange.Place, err error) {
	p := newPlaceholder(obj, err)
	p.tolerated = true
	s.applyUndecodable(ctx, deleted, p, place)
}

// applyUndecodable is apply for an event whose object could not be decoded.
func (s *sink) applyUndecodable(ctx context.Context, deleted bool, p *placeholder, place hashrange.Place) {
	key := keyOf(p)
	s.outlet.version = p.ResourceVersion
	if !deleted {
		s.leaveOut(p, place)
		return
	}
	if e, cached := s.ledger.get(key); cached && s.sameObject(e, place) {
		s.inferDeletion(ctx, key, p.ResourceVersion)
	}
	s.dropUndecodable(ctx, key)
}

// publishLeftOut follows each event and each page, which may have left out many.
func (s *sink) publishLeftOut(ctx context.Context) {
	if s.unpublished {
		s.publishUndecodable(ctx)
	}
}

// dropUndecodable drops the record of key, if there is one, and publishes that.
func (s *sink) dropUndecodable(ctx context.Context, key types.NamespacedName) {
	if _, leftOut := s.undecodable[key]; leftOut {
		delete(s.undecodable, key)
		s.publishUndecodable(ctx)
	}
}

// forgetUndecodable drops the records that match, and publishes that.
func (s *sink) forgetUndecodable(ctx context.Context, match func(types.NamespacedName, entry) bool) {
	maps.DeleteFunc(s.undecodable, func(key types.NamespacedName, o omission) bool { return match(key, o.entry) })
	s.publishUndecodable(ctx)
}

// publishUndecodable brings the Status up to date. A record goes only once the
// cache shows the event that ended it.
func (s *sink) publishUndecodable(ctx context.Context) {
	s.unpublished = false
	old := s.views.Load().undecodable
	if len(old.Keys)+len(s.undecodable) == 0 {
		return
	}
	var now Undecodable
	var hashes []hashrange.Range
	for key, e := range s.undecodable {
		now.Keys = append(now.Keys, cache.NamespacedNameAsObjectName(key).String())
		if e.tolerated {
			continue
		}
		for hash := range e.Hashes {
			hashes = append(hashes, hashrange.Range{First: hash, Last: hash})
		}
	}
	slices.Sort(now.Keys)
	now.Hashes = hashrange.NewSet(hashes...)
	if slices.ContainsFunc(old.Keys, func(key string) bool { return !now.has(key) }) && !s.barrier(ctx) {
		return
	}
	s.views.update(func(v *view) { v.undecodable = now })
	s.cfg.Changed()
}
