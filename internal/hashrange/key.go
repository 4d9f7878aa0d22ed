// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Key is a shard key: the field of an object that is hashed.
type Key string

// The fields that the API server can hash.
const (
	Namespace Key = "namespace"
	UID       Key = "uid"
)

// Valid reports whether the API server knows the key.
func (k Key) Valid() bool {
	return k == Namespace || k == UID
}

// Field returns the key as a selector spells it.
func (k Key) Field() string {
	return fieldPrefix + string(k)
}

const fieldPrefix = "object.metadata."

// Hash returns the hash of obj under the key.
func (k Key) Hash(obj metav1.Object) uint64 {
	if k == UID {
		return Hash(string(obj.GetUID()))
	}
	return Hash(obj.GetNamespace())
}

// Hash is the API server's hash, FNV-1a 64. apimachinery's sharding.HashField
// gives the same as text, at an allocation for every event and admission.
func Hash(value string) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	hash := uint64(offset)
	for i := range len(value) {
		hash = (hash ^ uint64(value[i])) * prime
	}
	return hash
}

// Only returns the set of value's hash alone.
func Only(value string) Set {
	hash := Hash(value)
	return Set{{hash, hash}}
}
