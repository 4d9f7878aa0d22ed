// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"encoding/binary"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// KeyDigests is a set of keys, at four bytes each. It is only a hint, since two keys can share a digest.
type KeyDigests []byte

func digest(key types.NamespacedName) uint32 {
	return uint32(hashrange.HashName(key.Namespace, key.Name))
}

// With returns the set with key added. Like append, it may change d.
func (d KeyDigests) With(key types.NamespacedName) KeyDigests {
	return binary.BigEndian.AppendUint32(d, digest(key))
}

// Matcher returns a test for the keys in the set.
func (d KeyDigests) Matcher() func(types.NamespacedName) bool {
	set := map[uint32]bool{}
	for chunk := range slices.Chunk(d[:len(d)/4*4], 4) {
		set[binary.BigEndian.Uint32(chunk)] = true
	}
	return func(key types.NamespacedName) bool { return len(set) > 0 && set[digest(key)] }
}
