// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import "github.com/knshard/knshard/internal/pure/hashrange"

// extent is what the cache is to hold.
type extent struct {
	// share are the ranges that are held, warm, or always cached. cached has those and the borrowed ones.
	share, cached hashrange.Set
	// byName is set if a directory is to be kept: under the owner key, and while any name is borrowed.
	byName bool
	// borrows is set if that is more than the share.
	borrows bool
}

// anchor is cached for as long as a directory is kept, so that the watch goes on whatever the share.
var anchor = hashrange.Set{{}}

func newExtent(key hashrange.Key, share, borrowed hashrange.Set, names bool) extent {
	h := extent{share: share, cached: share.Union(borrowed)}
	h.borrows = names || !h.cached.Equal(share)
	h.byName = names || key == hashrange.Owner && !h.cached.Empty()
	if h.byName {
		h.cached = h.cached.Union(anchor)
	}
	return h
}

func (h extent) equal(other extent) bool {
	return h.share.Equal(other.share) && h.cached.Equal(other.cached)
}
