// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// A CRD's schema is often looser than its Go type, so the server may hold an
// object that a typed client cannot decode. That client then fails the whole
// page. This file reads such a page one item at a time, and keeps account of
// the items that are left out.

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

// placeholder stands in a page for an object that could not be decoded.
type placeholder struct {
	metav1.PartialObjectMetadata
	err error
}

// decodeEach turns a page into objects like example, and placeholders.
func decodeEach(page *unstructured.UnstructuredList, example runtime.Object) runtime.Object {
	list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for _, item := range page.Items {
		obj := example.DeepCopyObject()
		text, err := item.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(text, obj)
		}
		if err != nil {
			p := &placeholder{err: err}
			p.Namespace, p.Name, p.UID = item.GetNamespace(), item.GetName(), item.GetUID()
			obj = p
		}
		list.Items = append(list.Items, obj)
	}
	return list
}

// maxNamed bounds the log lines for objects that are undecodable at one time.
const maxNamed = 20

// leaveOut records an object that a read could not decode. An earlier version
// stays in the cache, since removing it would look like a deletion.
func (s *sink) leaveOut(p *placeholder, hash uint64) {
	key := keyOf(p)
	if _, known := s.undecodable[key]; !known && len(s.undecodable) < maxNamed {
		s.cfg.Log().Errorw("An object cannot be decoded. Keys that share its hash wait until it is mended or deleted: under the namespace key, its whole namespace",
			"resource", s.cfg.Name, "key", cache.NamespacedNameAsObjectName(key).String(), zap.Error(p.err))
	}
	s.undecodable[key] = entry{hash: hash, read: s.reads}
	if e, cached := s.ledger.get(key); cached && e.hash == hash {
		e.read = s.reads
		s.ledger.put(key, e)
	}
}

// forgetUndecodable drops the records that match.
func (s *sink) forgetUndecodable(match func(entry) bool) {
	maps.DeleteFunc(s.undecodable, func(_ types.NamespacedName, e entry) bool { return match(e) })
}

// publishUndecodable brings the Status up to date. A record goes only once the
// cache shows the event that ended it.
func (s *sink) publishUndecodable(ctx context.Context) {
	old := s.progress.undecodable.Load()
	if len(old.Keys)+len(s.undecodable) == 0 {
		return
	}
	var now Undecodable
	var hashes []hashrange.Range
	for key, e := range s.undecodable {
		now.Keys = append(now.Keys, cache.NamespacedNameAsObjectName(key).String())
		hashes = append(hashes, hashrange.Range{First: e.hash, Last: e.hash})
	}
	slices.Sort(now.Keys)
	now.Hashes = hashrange.NewSet(hashes...)
	if slices.ContainsFunc(old.Keys, func(key string) bool { return !now.has(key) }) && !s.barrier(ctx) {
		return
	}
	s.progress.undecodable.Store(&now)
	s.cfg.Changed()
}
