// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// Keys finds the hashes of one controller's keys.
type Keys interface {
	// Place is false for a key that is known to be another replica's.
	Place(types.NamespacedName) (Key, bool)
	// Within is engine.Listener's Keys.
	Within(hashrange.Set) engine.KeySet
	// reconciled is told how each reconcile ended.
	reconciled(Key, error)
}

// Key is a controller's key, with its hash.
type Key struct {
	Name types.NamespacedName
	Hash uint64
	// Variant tells apart the requests that a controller has for one name.
	Variant string
	// deleted is set if the hash is that of an object which is gone.
	deleted bool
}

func newKeys(r *Replica, c Controller) (Keys, error) {
	byName := hashedKeys(func(key types.NamespacedName) uint64 { return r.Key.HashKey(key.Namespace, key.Name) })
	known := r.Placement.Reconcile(c.Primary)
	switch {
	case r.Key == hashrange.Namespace:
		return hashedKeys(func(key types.NamespacedName) uint64 {
			if key.Namespace == "" && slices.Contains(r.Engine.NamespaceKeys(), c.Name) {
				return hashrange.Hash(key.Name)
			}
			return byName(key)
		}), nil
	case c.Primary == nil && c.Webhook:
		return byName, nil
	case c.Primary == nil:
		return nil, errors.New("under the UID key and the owner key it must name its primary type: " + r.Words.NamePrimary)
	case r.Key == hashrange.Owner && !known:
		return nil, fmt.Errorf("no sharded factory knows its primary type %T, so its children could not follow it: check the type, and %s", c.Primary, r.Words.ShardType)
	case r.Key == hashrange.Owner:
		return byName, nil
	case !r.Shards(c.Primary, true):
		// Every replica caches these, so any rule that all agree on will do.
		r.Placement.hashByName(c.Primary)
		return byName, nil
	}
	k := &uidKeys{informers: r.Informers.Of(c.Primary), tombstones: map[types.NamespacedName]tombstone{}}
	if len(k.informers) == 0 {
		return nil, fmt.Errorf("its primary type %T has no sharded informer: check the type, and %s", c.Primary, r.Words.ShardType)
	}
	for _, i := range k.informers {
		i.Observe(k)
	}
	return k, nil
}

// KeysWhere returns the keys whose hash, at the time of asking, passes a test.
func KeysWhere(keys Keys, test func(hash uint64) bool) engine.KeySet {
	return func(name types.NamespacedName) bool {
		key, ok := keys.Place(name)
		return ok && test(key.Hash)
	}
}

// hashedKeys are keys whose hash follows from the key alone.
type hashedKeys func(types.NamespacedName) uint64

func (hash hashedKeys) Place(name types.NamespacedName) (Key, bool) {
	return Key{Name: name, Hash: hash(name)}, true
}

func (hash hashedKeys) Within(ranges hashrange.Set) engine.KeySet {
	return KeysWhere(hash, ranges.Has)
}

func (hashedKeys) reconciled(Key, error) {}
