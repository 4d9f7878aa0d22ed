// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Flush calls done once this replica has acted on each deletion in ranges that the server
// had accepted before the call. It gives up when ctx ends, and may then not call done.
func (e *Engine) Flush(ctx context.Context, ranges hashrange.Set, done func()) {
	e.mu.Lock()
	all, subscriptions := e.caches, e.subscriptions
	e.mu.Unlock()
	fanOut(all, func(c Cache, done func()) { c.Flush(ctx, done) }, func() {
		fanOut(subscriptions, func(s *Subscription, done func()) { s.listener.Flush(ctx, ranges, done) }, done)
	})
}

// Skipped returns the keys that l is yet to be asked to enqueue, because they came up while they were not admitted.
func (e *Engine) Skipped(l Listener) (keys []types.NamespacedName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.subscriptions {
		if s.listener != l {
			continue
		}
		for key := range s.skipped {
			keys = append(keys, key)
		}
		for _, k := range s.enqueuing {
			keys = append(keys, k.key)
		}
	}
	return keys
}

// fanOut starts something for each item, and calls done when all have ended.
func fanOut[T any](items []T, start func(item T, done func()), done func()) {
	var left atomic.Int64
	left.Store(int64(len(items)) + 1)
	end := func() {
		if left.Add(-1) == 0 {
			done()
		}
	}
	for _, item := range items {
		start(item, end)
	}
	end()
}
