// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Cache is what the Engine needs of a shardcache.Informer. No method may block.
type Cache interface {
	Hold(held, warm hashrange.Set)
	Expect(hashrange.Set)
	Retry()
	// Flush calls done once every handler has heard of each deletion that the server had accepted before the call.
	Flush(ctx context.Context, done func())
	Status() shardcache.Status
	Counts() []shardcache.Count
}

// caches are a replica's sharded caches, taken together.
type caches []Cache

// maxUndecodable bounds the names that go into the bucket Lease.
const maxUndecodable = 3

type health struct {
	protocol.Progress
	// turnsStale is when the next failing cache does, or zero.
	turnsStale time.Time
}

func (cs caches) health(wanted, warm hashrange.Set, now time.Time, staleAfter time.Duration) health {
	h := health{Progress: protocol.Progress{Synced: wanted, Warm: warm}}
	var errs []error
	for _, c := range cs {
		s := c.Status()
		if !s.Active {
			continue
		}
		if h.Obstacle == "" && (s.Err != nil || !s.Synced.Covers(wanted)) {
			h.Obstacle = obstacle(s)
		}
		h.Synced = h.Synced.Intersect(s.Synced)
		errs = append(errs, s.Err)
		h.Warm = h.Warm.Intersect(s.Warm)
		h.Filtering = filtering.Worse(h.Filtering, s.Filtering)
		h.HeldBack = h.HeldBack.Union(s.Undecodable.Hashes.Intersect(wanted))
		for _, key := range s.Undecodable.Keys[:min(len(s.Undecodable.Keys), maxUndecodable-len(h.Undecodable))] {
			h.Undecodable = append(h.Undecodable, s.Name+" "+key)
		}
		switch limit := s.FailingSince.Add(staleAfter); {
		case s.FailingSince.IsZero():
		case !now.Before(limit):
			h.Stale = append(h.Stale, s.Name)
		case h.turnsStale.IsZero() || limit.Before(h.turnsStale):
			h.turnsStale = limit
		}
	}
	slices.Sort(h.Stale)
	h.Stale = slices.Compact(h.Stale)
	h.Err = errors.Join(errs...)
	return h
}

// obstacle is short enough for the bucket Lease. The error of a request has its whole URL, and ends in the cause.
func obstacle(s shardcache.Status) string {
	if s.Err == nil {
		return "for " + s.Name + ", " + s.Obstacle
	}
	text := s.Err.Error()
	if request, ok := errors.AsType[*url.Error](s.Err); ok {
		text = "reading " + s.Name + ": " + request.Err.Error()
	}
	return fmt.Sprintf("%.300s", text)
}

func (cs caches) retry() {
	for _, c := range cs {
		c.Retry()
	}
}
