// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Key is a shard key: it says what is hashed to place an object.
type Key string

// The shard keys.
const (
	// Namespace and UID are fields that the API server can hash.
	Namespace Key = "namespace"
	UID       Key = "uid"
	// Owner hashes names: an object's own, and its controlling owner's. Package
	// ownership has the rules.
	Owner Key = "owner"
)

// Valid reports whether k is a shard key.
func (k Key) Valid() bool {
	return k.Selectable() || k == Owner
}

// Selectable reports whether a shard selector can have the key.
func (k Key) Selectable() bool {
	return k == Namespace || k == UID
}

// Field returns the key as a selector spells it.
func (k Key) Field() string {
	return fieldPrefix + string(k)
}

const fieldPrefix = "object.metadata."

// Hash returns the hash of obj under the key. Under Owner it is that of obj's own name.
func (k Key) Hash(obj metav1.Object) uint64 {
	switch k {
	case UID:
		return Hash(string(obj.GetUID()))
	case Owner:
		return HashName(obj.GetNamespace(), obj.GetName())
	default:
		return Hash(obj.GetNamespace())
	}
}

// HashKey returns the hash of a reconcile key. Under UID that is for the keys of a
// type that is whole, since the others go by their objects.
func (k Key) HashKey(namespace, name string) uint64 {
	switch k {
	case UID:
		return extend(extend(Hash(namespace), "/"), name)
	case Owner:
		return HashName(namespace, name)
	default:
		return Hash(namespace)
	}
}

// Leader returns the hash that makes its replica the leader. Under Namespace, every cluster-scoped key has it.
func (k Key) Leader() uint64 {
	return k.HashKey("", "")
}

// Hash is the API server's hash, FNV-1a 64. apimachinery's sharding.HashField
// gives the same as text, at an allocation for every event and admission.
func Hash(value string) uint64 {
	const offset = 14695981039346656037
	return extend(offset, value)
}

func extend(hash uint64, value string) uint64 {
	const prime = 1099511628211
	for i := range len(value) {
		hash = (hash ^ uint64(value[i])) * prime
	}
	return hash
}

// HashName is the hash of the key Owner, and part of the stored format. FNV-1a
// puts names that differ only at their end side by side, as generated names do.
// So the finaliser of Austin Appleby's MurmurHash3 follows it.
func HashName(namespace, name string) uint64 {
	hash := UID.HashKey(namespace, name)
	hash = (hash ^ hash>>33) * 0xff51afd7ed558ccd
	hash = (hash ^ hash>>33) * 0xc4ceb9fe1a85ec53
	return hash ^ hash>>33
}

// Place is where an object is cached. The replica that has Hash answers for it,
// and the one that has Also caches it too. They differ only under the key Owner.
type Place struct {
	Hash, Also uint64
}

// At returns the Place of an object that has one hash.
func At(hash uint64) Place {
	return Place{hash, hash}
}

// In reports whether a replica with these ranges caches the object.
func (p Place) In(ranges Set) bool {
	return ranges.Has(p.Hash) || p.Also != p.Hash && ranges.Has(p.Also)
}

// Only returns the set of value's hash alone.
func Only(value string) Set {
	hash := Hash(value)
	return Set{{hash, hash}}
}

// Hashes yields each of the Place's hashes once.
func (p Place) Hashes(yield func(uint64) bool) {
	if yield(p.Hash) && p.Also != p.Hash {
		yield(p.Also)
	}
}

// binBits makes a bin under a two-hundredth of a share among 64 replicas.
const binBits = 14

// Bin returns the lowest of the hashes whose load is counted together with that
// of hash. A namespace is counted alone. Objects would be too many for that.
func (k Key) Bin(hash uint64) uint64 {
	if k == Namespace {
		return hash
	}
	return hash >> (64 - binBits) << (64 - binBits)
}
