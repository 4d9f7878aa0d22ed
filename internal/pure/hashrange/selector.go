// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import (
	"crypto/sha256"
	"encoding/hex"

	"k8s.io/apimachinery/pkg/sharding"
)

// MaxSelectorLength is the longest expression that the API server parses.
const MaxSelectorLength = 100_000

// Selector is a parsed shard selector.
type Selector struct {
	Key    Key
	Ranges Set
}

// String returns the canonical form. With no ranges that is the empty string,
// which a server reads as everything: such a selector must not be sent.
func (s Selector) String() string {
	requirements := make([]sharding.ShardRangeRequirement, len(s.Ranges))
	for i, r := range s.Ranges {
		start, end := r.Bounds()
		requirements[i] = sharding.ShardRangeRequirement{Key: s.Key.Field(), Start: start, End: end}
	}
	return sharding.NewSelector(requirements...).String()
}

// Digest returns a short name that equal selectors share. It is part of the
// names of stored Leases, so neither it nor the canonical form may change.
func (s Selector) Digest() string {
	sum := sha256.Sum256([]byte(s.String()))
	return hex.EncodeToString(sum[:6])
}
