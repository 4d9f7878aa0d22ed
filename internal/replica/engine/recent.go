// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// maxRecent is half of the keys that recentKeys has at most, which is what bounds an offer's size.
const maxRecent = 1024

// recentKeys has the hashes of the keys that were reconciled last. The Engine's lock guards it.
type recentKeys struct {
	newer, older map[types.NamespacedName]uint64
}

func (r *recentKeys) add(key types.NamespacedName, hash uint64) {
	if r.newer == nil || len(r.newer) == maxRecent {
		r.newer, r.older = map[types.NamespacedName]uint64{}, r.newer
	}
	r.newer[key] = hash
}

func (r *recentKeys) within(ranges hashrange.Set) (keys table.KeyDigests) {
	for key, hash := range r.newer {
		if ranges.Has(hash) {
			keys = keys.With(key)
		}
	}
	for key, hash := range r.older {
		if _, again := r.newer[key]; !again && ranges.Has(hash) {
			keys = keys.With(key)
		}
	}
	return keys
}
