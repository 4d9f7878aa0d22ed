// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// A CRD's schema is often looser than its Go type, so the server may hold an
// object that a typed client cannot decode. That client then fails the whole
// page, or ends the watch. This file decodes objects one at a time instead, and
// keeps account of those that are left out.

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
	Keys   []string
	Hashes hashrange.Set
}

func (u *Undecodable) has(key string) bool {
	_, found := slices.BinarySearch(u.Keys, key)
	return found
}

// placeholder stands for an object that could not be decoded.
type placeholder struct {
	metav1.PartialObjectMetadata
	err error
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
	p := &placeholder{err: err}
	p.Namespace, p.Name, p.UID, p.ResourceVersion = item.GetNamespace(), item.GetName(), item.GetUID(), item.GetResourceVersion()
	p.OwnerReferences = item.GetOwnerReferences()
	return p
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
	if _, known := s.undecodable[key]; !known && len(s.undecodable) < maxNamed {
		s.cfg.Log().Errorw("An object cannot be decoded. Keys that share its hash wait until it is mended or deleted: under the namespace key, its whole namespace",
			"resource", s.cfg.Name, "key", cache.NamespacedNameAsObjectName(key).String(), zap.Error(p.err))
	}
	s.undecodable[key] = entry{Place: place, read: s.undecodable[key].read}
	if e, cached := s.ledger.get(key); cached && s.sameObject(e, place) {
		e.Place = place
		s.ledger.put(key, e)
	}
}

// applyUndecodable is apply for an event whose object could not be decoded.
func (s *sink) applyUndecodable(ctx context.Context, deleted bool, p *placeholder, place hashrange.Place) {
	key := keyOf(p)
	s.outlet.version = p.ResourceVersion
	if !deleted {
		s.leaveOut(p, place)
	} else {
		if e, cached := s.ledger.get(key); cached && s.sameObject(e, place) {
			s.inferDeletion(ctx, key)
		}
		delete(s.undecodable, key)
	}
	s.publishUndecodable(ctx)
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
	maps.DeleteFunc(s.undecodable, match)
	s.publishUndecodable(ctx)
}

// publishUndecodable brings the Status up to date. A record goes only once the
// cache shows the event that ended it.
func (s *sink) publishUndecodable(ctx context.Context) {
	old := s.views.Load().undecodable
	if len(old.Keys)+len(s.undecodable) == 0 {
		return
	}
	var now Undecodable
	var hashes []hashrange.Range
	for key, e := range s.undecodable {
		now.Keys = append(now.Keys, cache.NamespacedNameAsObjectName(key).String())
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
