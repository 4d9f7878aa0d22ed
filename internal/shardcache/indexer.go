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

// Remedies says what to do about a lookup outside the share.
const Remedies = "ask the API server for it with sharding.WithReadThrough, keep the type whole with sharding.WithFullCache, or read it with a client"

// indexer tells an object that is absent from one that is in another shard.
// The UID key does not allow that: a name says nothing about a UID.
type indexer struct {
	cache.Indexer

	cfg       *Config
	progress  *progress
	ledger    *ledger
	directory *directory
	hooks     *evictionHooks
	remote    remote
	notHeld   atomic.Int64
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
	if exists || err != nil || x.cfg.Key == hashrange.UID {
		return obj, exists, err
	}
	name, _ := cache.ParseObjectName(key)
	switch {
	case x.absent(name, *before):
		return nil, false, nil
	case x.cfg.ReadThrough != nil && x.cfg.ReadThrough.Allowed():
		return x.remote.get(name)
	}
	x.outside(name, "Get of "+key)
	return nil, false, fmt.Errorf("%s %q is %w, so it may exist: %s", x.cfg.Name, key, ErrNotHeld, Remedies)
}

// absent reports whether an object that the cache has just lacked does not
// exist. A range may have been filled or evicted during the lookup, so what was
// complete before it counts too.
func (x *indexer) absent(name cache.ObjectName, before hashrange.Set) bool {
	if x.directory != nil {
		// The directory is complete for as long as any range is.
		return !x.directory.isAway(name.AsNamespacedName()) && !before.Empty() && !x.progress.complete.Load().Empty()
	}
	hash := hashrange.Hash(name.Namespace)
	return before.Has(hash) && x.progress.complete.Load().Has(hash)
}

// outside accounts for a lookup that got no answer, unless a move explains that.
func (x *indexer) outside(name cache.ObjectName, lookup string) {
	held, justLost := x.progress.moving()
	hash := hashrange.Hash(name.Namespace)
	excused := held.Has(hash) || justLost.Has(hash)
	if x.directory != nil {
		_, arriving := x.ledger.get(name.AsNamespacedName())
		excused = arriving || !justLost.Empty() || !held.Empty() && x.progress.complete.Load().Empty()
	}
	if !excused && x.cfg.Outside(lookup) {
		x.notHeld.Add(1)
	}
}

// Index is how a lister lists one namespace.
func (x *indexer) Index(index string, obj any) ([]any, error) {
	o, ok := obj.(metav1.Object)
	if !ok {
		return x.Indexer.Index(index, obj)
	}
	return x.lookUp(index, o.GetNamespace(), func() ([]any, error) { return x.Indexer.Index(index, obj) })
}

func (x *indexer) ByIndex(index, value string) ([]any, error) {
	return x.lookUp(index, value, func() ([]any, error) { return x.Indexer.ByIndex(index, value) })
}

// lookUp returns no error for a namespace that is not held, since none would
// reach the caller: listers log it and scan the whole cache. Under the other
// keys no replica has a whole namespace, and the answer is always the share.
func (x *indexer) lookUp(index, namespace string, cached func() ([]any, error)) ([]any, error) {
	before := x.progress.complete.Load()
	objs, err := cached()
	name := cache.ObjectName{Namespace: namespace}
	switch {
	case err != nil || index != cache.NamespaceIndex || x.cfg.Key != hashrange.Namespace || x.absent(name, *before):
	case x.cfg.ReadThrough == nil:
		x.outside(name, "List in the namespace "+namespace)
	default:
		if listed, complete := x.remote.list(namespace); complete {
			return listed, nil
		}
	}
	return objs, err
}
