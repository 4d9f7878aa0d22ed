// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/shard"
)

// keys finds the hashes of one controller's keys.
type keys interface {
	// place is false for a key that is known to be another replica's.
	place(types.NamespacedName) (placement, bool)
	// reconciled is told how each reconcile ended.
	reconciled(placement, error)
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

func newKeys(caches *shard.Caches, primary runtime.Object, webhook bool) (keys, error) {
	byName := hashedKeys(func(key types.NamespacedName) uint64 { return shard.NameHash(key.Namespace, key.Name) })
	switch {
	case caches.Mode.Key == hashrange.Namespace:
		return hashedKeys(func(key types.NamespacedName) uint64 { return hashrange.Hash(key.Namespace) }), nil
	case primary == nil && webhook:
		return byName, nil
	case primary == nil:
		return nil, errors.New("under the UID key it must name its primary type: wrap its constructor in bucket.For(&v1.YourType{}, ctor), inside bucket.Controllers")
	case !caches.Shards(primary, true):
		// Every replica caches these, so any rule that all agree on will do.
		caches.HashByName(primary)
		return byName, nil
	}
	k := &uidKeys{graves: map[types.NamespacedName]grave{}}
	for _, i := range caches.Informers() {
		if reflect.TypeOf(i.Source.Object) == reflect.TypeOf(primary) {
			k.stores = append(k.stores, i.GetStore())
			i.OnDeleted(k.bury)
		}
	}
	if len(k.stores) == 0 {
		return nil, fmt.Errorf("its primary type %T has no sharded informer: check the type, and import the sharded factory of its clientset", primary)
	}
	return k, nil
}

// hashedKeys are keys whose hash follows from the key alone.
type hashedKeys func(types.NamespacedName) uint64

func (hash hashedKeys) place(key types.NamespacedName) (placement, bool) {
	return placement{key: key, hash: hash(key)}, true
}

func (hashedKeys) reconciled(placement, error) {}

// uidKeys are the keys of a type that is sharded by UID. A key that is not in
// the cache is another replica's, unless this one saw its object deleted.
type uidKeys struct {
	stores []cache.Store

	mu     sync.Mutex
	graves map[types.NamespacedName]grave
	swept  time.Time
}

type grave struct {
	hash uint64
	dug  time.Time
}

// graveLife bounds the graves of keys that are never enqueued. It is longer
// than the work queue's longest retry delay, 1000 s, and each retry renews it.
const graveLife = 30 * time.Minute

func (k *uidKeys) bury(key types.NamespacedName, hash uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	k.graves[key] = grave{hash, now}
	if now.Sub(k.swept) > graveLife/10 {
		k.swept = now
		maps.DeleteFunc(k.graves, func(_ types.NamespacedName, g grave) bool { return now.Sub(g.dug) > graveLife })
	}
}

func (k *uidKeys) place(key types.NamespacedName) (placement, bool) {
	storeKey := cache.NamespacedNameAsObjectName(key).String()
	for _, store := range k.stores {
		if obj, exists, _ := store.GetByKey(storeKey); exists {
			return placement{key: key, hash: hashrange.UID.Hash(obj.(metav1.Object))}, true
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	g, ok := k.graves[key]
	return placement{key: key, hash: g.hash, deleted: true}, ok
}

func (k *uidKeys) reconciled(p placement, err error) {
	if !p.deleted {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch g, ok := k.graves[p.key]; {
	case !ok || g.hash != p.hash:
	case err == nil:
		delete(k.graves, p.key)
	default:
		k.graves[p.key] = grave{p.hash, time.Now()}
	}
}
