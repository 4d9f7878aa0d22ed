// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// indexer is what listers read. Each method says which scope it is about, and lookups does the rest.
type indexer struct {
	cache.Indexer
	lookups *lookups
}

var everything = readers.Scope{All: true}

func (x *indexer) Get(obj any) (any, bool, error) {
	key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj)
	if err != nil {
		return nil, false, cache.KeyError{Obj: obj, Err: err}
	}
	return x.GetByKey(key)
}

// GetByKey takes the fewest steps for the key's own namespace, and for that of a recent loan.
func (x *indexer) GetByKey(key string) (any, bool, error) {
	l := x.lookups
	r, v := l.cfg.Readers.Current(), l.views.Load()
	var atHand bool
	if r.IsBeside(key) {
		atHand = l.cfg.Key == hashrange.Namespace && v.complete.Has(r.Place.Hash)
	} else if h, ok := r.Recent(l.borrower.loans, key).(*hold); ok {
		atHand = h.served.Load() == v
	}
	if atHand && len(v.undecodable.Keys) == 0 {
		// The range may have been evicted during the lookup.
		if obj, exists, err := x.Indexer.GetByKey(key); l.views.Load() == v {
			return obj, exists, err
		}
	}
	return l.get(r, key)
}

func (x *indexer) List() []any {
	objs, _ := x.objects(everything, func() ([]any, error) { return x.Indexer.List(), nil })
	return objs
}

func (x *indexer) ListKeys() []string {
	keys, _ := x.keys(everything, func() ([]string, error) { return x.Indexer.ListKeys(), nil })
	return keys
}

// Index is how a lister lists one namespace.
func (x *indexer) Index(index string, obj any) ([]any, error) {
	scope := everything
	if o, ok := obj.(metav1.Object); ok {
		scope = x.scopeOf(index, o.GetNamespace())
	}
	return x.objects(scope, func() ([]any, error) { return x.Indexer.Index(index, obj) })
}

func (x *indexer) ByIndex(index, value string) ([]any, error) {
	return x.objects(x.scopeOf(index, value), func() ([]any, error) { return x.Indexer.ByIndex(index, value) })
}

func (x *indexer) IndexKeys(index, value string) ([]string, error) {
	return x.keys(x.scopeOf(index, value), func() ([]string, error) { return x.Indexer.IndexKeys(index, value) })
}

func (x *indexer) ListIndexFuncValues(index string) (values []string) {
	x.lookups.list(everything, func() { values = x.Indexer.ListIndexFuncValues(index) })
	return values
}

func (x *indexer) scopeOf(index, value string) readers.Scope {
	if index == cache.NamespaceIndex {
		return readers.Scope{Namespace: value}
	}
	return x.lookups.cfg.IndexScope(index, value)
}

func (x *indexer) objects(scope readers.Scope, read func() ([]any, error)) (objs []any, err error) {
	switch x.lookups.list(scope, func() { objs, err = read() }) {
	case askServer:
		return x.lookups.remote.list(scope), nil
	case dropBorrowed:
		objs = slices.DeleteFunc(objs, func(obj any) bool {
			o, ok := obj.(metav1.Object)
			return ok && x.lookups.ledger.isBorrowed(keyOf(o))
		})
	}
	return objs, err
}

func (x *indexer) keys(scope readers.Scope, read func() ([]string, error)) (keys []string, err error) {
	switch x.lookups.list(scope, func() { keys, err = read() }) {
	case askServer:
		for _, obj := range x.lookups.remote.list(scope) {
			key, _ := cache.MetaNamespaceKeyFunc(obj)
			keys = append(keys, key)
		}
	case dropBorrowed:
		keys = slices.DeleteFunc(keys, func(key string) bool { return x.lookups.ledger.isBorrowed(ParseKey(key)) })
	}
	return keys, err
}

// walkingStore is the informer's Store. knative walks that for keys to enqueue, so its Lists borrow nothing.
type walkingStore struct {
	*indexer
	hooks *evictionHooks
}

func (s walkingStore) List() []any        { return s.Indexer.List() }
func (s walkingStore) ListKeys() []string { return s.Indexer.ListKeys() }

// ParseKey reads a key of a store or a work queue. Unlike client-go's function, it refuses none.
func ParseKey(key string) types.NamespacedName {
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Name: key}
}
