// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import "slices"

// lateCache is one that was made while reconciles may be running.
type lateCache struct {
	Cache
	enlisted chan struct{}
}

// AddLateCache is AddCache for a cache that nobody may read until the channel is
// closed. Until then it has no say in admission, so no key waits for it. It is
// closed once c has all the ranges that the other caches have.
func (e *Engine) AddLateCache(c Cache) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	c.Hold(e.assignment.Cache, e.assignment.Warm)
	enlisted := make(chan struct{})
	e.late = append(e.late, lateCache{c, enlisted})
	return enlisted
}

func (e *Engine) enlistLate() {
	e.late = slices.DeleteFunc(e.late, func(c lateCache) bool {
		s := c.Status()
		if !s.Started || !s.FailingSince.IsZero() || !e.progress.Synced.Intersect(e.assignment.Cache).Minus(s.Synced).Empty() {
			return false
		}
		e.caches = append(e.caches, c.Cache)
		close(c.enlisted)
		return true
	})
}
