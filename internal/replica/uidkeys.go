// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// uidKeys are the keys of a type that is sharded by UID. A key that is not in
// the cache is another replica's, unless this one saw its object deleted.
type uidKeys struct {
	informers []*Informer

	mu         sync.Mutex
	tombstones map[types.NamespacedName]tombstone
	swept      time.Time
}

// tombstone keeps the hash of a deleted object until its key has been reconciled.
type tombstone struct {
	hash  uint64
	since time.Time
}

// tombstoneLife bounds the tombstones of keys that are never enqueued. It is longer
// than the work queue's longest retry delay, 1000 s, and each retry renews it.
const tombstoneLife = 30 * time.Minute

// Added implements shardcache.Observer. A tombstone that outlived the re-creation
// of its name would pass for that object's once it has been evicted.
func (k *uidKeys) Added(key types.NamespacedName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.tombstones, key)
}

// Deleted implements shardcache.Observer.
func (k *uidKeys) Deleted(key types.NamespacedName, hash uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	k.tombstones[key] = tombstone{hash, now}
	if now.Sub(k.swept) > tombstoneLife/10 {
		k.swept = now
		maps.DeleteFunc(k.tombstones, func(_ types.NamespacedName, t tombstone) bool { return now.Sub(t.since) > tombstoneLife })
	}
}

func (k *uidKeys) Place(key types.NamespacedName) (Key, bool) {
	for _, i := range k.informers {
		if hash, cached := i.Peek(key); cached {
			return Key{Name: key, Hash: hash}, true
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	t, ok := k.tombstones[key]
	return Key{Name: key, Hash: t.hash, deleted: true}, ok
}

func (k *uidKeys) reconciled(key Key, err error) {
	if !key.deleted {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch t, ok := k.tombstones[key.Name]; {
	case !ok || t.hash != key.Hash:
	case err == nil:
		delete(k.tombstones, key.Name)
	default:
		k.tombstones[key.Name] = tombstone{key.Hash, time.Now()}
	}
}

// Within copies the keys, since a name says nothing about a UID once its object is evicted.
func (k *uidKeys) Within(ranges hashrange.Set) engine.KeySet {
	keys := sets.New[types.NamespacedName]()
	for _, i := range k.informers {
		keys.Insert(i.Keys(ranges)...)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, t := range k.tombstones {
		if ranges.Has(t.hash) {
			keys.Insert(key)
		}
	}
	return keys.Has
}
