// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// keys finds the hashes of one controller's keys.
type keys interface {
	// place is false for a key that is known to be another replica's.
	place(types.NamespacedName) (placement, bool)
	// reconciled is told how each reconcile ended.
	reconciled(placement, error)
	// within is engine.Listener's Keys.
	within(hashrange.Set) engine.KeySet
}

type placement struct {
	key  types.NamespacedName
	hash uint64
	// deleted is set if the hash is that of an object which is gone.
	deleted bool
}

func parseKey(key string) types.NamespacedName {
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Name: key}
}

func newKeys(p *adapter.Process, primary runtime.Object, webhook bool) (keys, error) {
	byName := hashedKeys(func(key types.NamespacedName) uint64 { return p.Mode.Key.HashKey(key.Namespace, key.Name) })
	known := primary != nil && p.Reconciles(primary)
	switch {
	case p.Mode.Key == hashrange.Namespace, primary == nil && webhook:
		return byName, nil
	case primary == nil:
		return nil, errors.New("under the UID key and the owner key it must name its primary type: wrap its constructor in bucket.For(&v1.YourType{}, ctor), inside bucket.Controllers")
	case p.Mode.Key == hashrange.Owner && !known:
		return nil, fmt.Errorf("no sharded factory knows its primary type %T, so its children could not follow it: check the type, and import the sharded factory of its clientset", primary)
	case p.Mode.Key == hashrange.Owner:
		return byName, nil
	case !p.Shards(primary, true):
		// Every replica caches these, so any rule that all agree on will do.
		p.HashByName(primary)
		return byName, nil
	}
	k := &uidKeys{tombstones: map[types.NamespacedName]tombstone{}}
	for _, i := range informersOf(p, primary) {
		k.informers = append(k.informers, i.Informer)
		i.Observe(k)
	}
	if len(k.informers) == 0 {
		return nil, fmt.Errorf("its primary type %T has no sharded informer: check the type, and import the sharded factory of its clientset", primary)
	}
	return k, nil
}

func informersOf(p *adapter.Process, obj runtime.Object) []adapter.Informer {
	return slices.DeleteFunc(p.Informers(), func(i adapter.Informer) bool { return reflect.TypeOf(i.Source.Object) != reflect.TypeOf(obj) })
}

// keysWhere returns the keys whose hash, at the time of asking, passes a test.
func keysWhere(k keys, test func(hash uint64) bool) engine.KeySet {
	return func(key types.NamespacedName) bool {
		p, ok := k.place(key)
		return ok && test(p.hash)
	}
}

// hashedKeys are keys whose hash follows from the key alone.
type hashedKeys func(types.NamespacedName) uint64

func (hash hashedKeys) place(key types.NamespacedName) (placement, bool) {
	return placement{key: key, hash: hash(key)}, true
}

func (hashedKeys) reconciled(placement, error) {}

func (hash hashedKeys) within(ranges hashrange.Set) engine.KeySet {
	return keysWhere(hash, ranges.Has)
}
