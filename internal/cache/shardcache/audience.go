// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"
)

// audience knows how far each handler has come through its own queue. It counts
// Deleted events, markers included, which a stock informer neither merges nor makes up.
type audience struct {
	sent atomic.Uint64

	mu       sync.Mutex
	handlers map[cache.ResourceEventHandlerRegistration]*unmarked
	// moved is closed when a handler returns or is removed. It is nil unless somebody waits.
	moved chan struct{}
}

// add takes a new handler to be past all that was sent. It may yet hear of some
// of that, and is then counted too far until it has first caught up.
func (a *audience) add(registration cache.ResourceEventHandlerRegistration, h *unmarked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h.heard = a.sent.Load()
	a.handlers[registration] = h
}

func (a *audience) remove(registration cache.ResourceEventHandlerRegistration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.handlers, registration)
	a.wake()
}

func (a *audience) returned(h *unmarked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h.heard = min(h.heard+1, a.sent.Load())
	a.wake()
}

func (a *audience) wake() {
	if a.moved != nil {
		close(a.moved)
		a.moved = nil
	}
}

// behind returns nil if every handler is past that many events, and otherwise what to wait for.
func (a *audience) behind(events uint64) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, h := range a.handlers {
		if h.heard >= events {
			continue
		}
		if a.moved == nil {
			a.moved = make(chan struct{})
		}
		return a.moved
	}
	return nil
}
