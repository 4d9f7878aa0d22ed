// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/wake"
)

// OnEviction has hook called with the key of each object that leaves store
// without being deleted. Only an Informer's store has such objects.
func OnEviction(store cache.Store, hook func(types.NamespacedName)) {
	if s, sharded := store.(walkingStore); sharded {
		s.hooks.mu.Lock()
		defer s.hooks.mu.Unlock()
		s.hooks.all = append(s.hooks.all, hook)
	}
}

// evictionHooks are called one at a time, and not by the feed, which a slow one would stall.
type evictionHooks struct {
	// returned is raised when the latest calls have.
	returned wake.Signal

	mu  sync.Mutex
	all []func(types.NamespacedName)
	// done is closed when the latest calls have returned. It belongs to the feed.
	done chan struct{}
}

func (h *evictionHooks) call(keys []types.NamespacedName) {
	h.mu.Lock()
	hooks := h.all
	h.mu.Unlock()
	if len(hooks) == 0 || len(keys) == 0 {
		return
	}
	earlier, done := h.done, make(chan struct{})
	h.done = done
	go func() {
		defer h.returned.Raise()
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		for _, key := range keys {
			for _, hook := range hooks {
				hook(key)
			}
		}
	}()
}

func (h *evictionHooks) idle() bool {
	select {
	case <-h.done:
		return true
	default:
		return h.done == nil
	}
}
