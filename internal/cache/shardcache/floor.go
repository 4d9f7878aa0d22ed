// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// floor keeps the keys that were gained from reading anything older than their
// admission. Their own ranges are as new as that by then. The rest of the cache,
// which their last owner may have written to, lags until the watch has come as far.
type floor struct {
	// version is at least the server's when the keys in gained were won.
	version string
	gained  hashrange.Set
	// lagging are the cached ranges that may not reflect it.
	lagging hashrange.Set
	// silent is set once a short watch has not reached it, as on a server that sends no bookmarks.
	silent bool
}

func (f *floor) raise(gained hashrange.Set, version string) {
	if gained.Empty() {
		return
	}
	f.gained = f.gained.Union(gained)
	f.silent = false
	if newer(version, f.version) {
		f.version = version
	}
}

// settle works out what lags, and publishes it. That must precede the admission of what was gained.
func (f *floor) settle(ctx context.Context, s *sink, p *position, progress *progress) {
	if f.gained.Empty() {
		return
	}
	lagging := s.extent.cached.Minus(p.since(f.version))
	if !lagging.Covers(f.lagging) && !s.barrier(ctx) {
		return
	}
	f.gained = progress.heldOf(f.gained)
	f.lagging = lagging
	if lagging.Empty() || f.gained.Empty() {
		*f = floor{}
	}
	if v := s.views.Load(); !v.gained.Equal(f.gained) || !v.lagging.Equal(f.lagging) {
		s.views.update(func(v *view) {
			v.gained = f.gained
			v.lagging = f.lagging
		})
	}
}

// isReached reports whether the watch has just come far enough for settle to have news.
func (f *floor) isReached(p *position) bool {
	return !f.lagging.Empty() && reached(p.resume, f.version) && f.lagging.Overlaps(p.ranges)
}

// target returns the version that the watch is to reach soon, if there is one.
func (f *floor) target(p *position) string {
	if f.silent || !f.lagging.Overlaps(p.known()) {
		return ""
	}
	return f.version
}
