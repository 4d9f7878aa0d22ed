// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"fmt"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
)

// ErrNotHeld is wrapped by the error of a lookup that the cache cannot answer.
var ErrNotHeld = errors.New("not held by this replica")

// indexer tells an object that is absent from one that is in another shard.
// Only the namespace key allows that: a name says nothing about a UID.
type indexer struct {
	cache.Indexer

	cfg      *Config
	progress *progress
	notHeld  atomic.Int64
}

func (x *indexer) Get(obj any) (any, bool, error) {
	key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj)
	if err != nil {
		return nil, false, cache.KeyError{Obj: obj, Err: err}
	}
	return x.GetByKey(key)
}

func (x *indexer) GetByKey(key string) (any, bool, error) {
	if x.progress.undecodable.Load().has(key) {
		return nil, false, fmt.Errorf("%s %q exists, but cannot be decoded: mend it or delete it", x.cfg.Name, key)
	}
	before := x.progress.complete.Load()
	obj, exists, err := x.Indexer.GetByKey(key)
	if exists || err != nil || x.cfg.Key != hashrange.Namespace {
		return obj, exists, err
	}
	// The range may have been filled or evicted during the lookup, so the
	// object is absent only if the range was complete on both sides of it.
	name, _ := cache.ParseObjectName(key)
	if hash := hashrange.Hash(name.Namespace); before.Has(hash) && x.progress.complete.Load().Has(hash) {
		return nil, false, nil
	}
	x.notHeld.Add(1)
	return nil, false, fmt.Errorf("%s %q is %w, so it may exist: read it with a client, or keep the type whole with sharding.WithFullCache",
		x.cfg.Name, key, ErrNotHeld)
}

// Index counts a lister's List in a namespace that is not held. An error would
// not reach the caller: listers log it and scan the whole cache.
func (x *indexer) Index(name string, obj any) ([]any, error) {
	if o, ok := obj.(metav1.Object); ok && name == cache.NamespaceIndex && x.cfg.Key == hashrange.Namespace &&
		!x.progress.complete.Load().Has(x.cfg.Key.Hash(o)) {
		x.notHeld.Add(1)
	}
	return x.Indexer.Index(name, obj)
}
