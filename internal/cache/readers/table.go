// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Table keeps the loans of one controller's keys, or of one handler's objects, between their runs.
type Table struct {
	registry *Registry

	mu sync.Mutex
	// held has the keys that have a loan and are not running.
	held map[tableKey]kept
}

type tableKey struct {
	name    types.NamespacedName
	variant string
}

type kept struct {
	*holdings
	place      hashrange.Place
	everywhere bool
}

func (k kept) lost(share hashrange.Set) bool {
	return !k.everywhere && !k.place.In(share)
}

// NewTable returns an empty Table.
func (g *Registry) NewTable() *Table {
	t := &Table{registry: g, held: map[tableKey]kept{}}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tables[t] = struct{}{}
	return t
}

// Reconcile runs one reconcile of a key. Runs of one key must not overlap. do
// reports whether it came to its end, and only then does the key give up what it
// did not read again. The error is that of a read which failed.
func (t *Table) Reconcile(ctx context.Context, s Subject, do func(context.Context) (complete bool)) error {
	r := &Reader{Role: Reconcile, Subject: s}
	if s.Everywhere {
		r.Role = Observation
	}
	return t.run(ctx, r, do)
}

func (t *Table) run(ctx context.Context, r *Reader, do func(context.Context) bool) error {
	key := tableKey{r.Key, r.Variant}
	r.holdings = t.take(key)
	// The caller may recover from a panic.
	defer func() { t.put(key, kept{r.holdings, r.Place, r.Everywhere}, r.Insists()) }()
	r.holdings.begin()
	var complete bool
	err := t.registry.run(ctx, r, func(ctx context.Context) { complete = do(ctx) })
	if complete && err == nil {
		r.holdings.trim()
	}
	return err
}

// Forget returns the loans of a key that is not running.
func (t *Table) Forget(key types.NamespacedName, variant string) {
	t.take(tableKey{key, variant}).close(true)
}

func (t *Table) take(key tableKey) *holdings {
	t.mu.Lock()
	defer t.mu.Unlock()
	k, ok := t.held[key]
	if !ok {
		return &holdings{}
	}
	delete(t.held, key)
	return k.holdings
}

func (t *Table) put(key tableKey, k kept, linger bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if k.empty() || k.lost(t.registry.share()) {
		k.close(linger)
		return
	}
	t.held[key] = k
}

func (t *Table) dropLost() {
	t.mu.Lock()
	defer t.mu.Unlock()
	share := t.registry.share()
	for key, k := range t.held {
		if k.lost(share) {
			k.close(false)
			delete(t.held, key)
		}
	}
}

// close returns every loan. No run may follow.
func (t *Table) close() {
	t.registry.mu.Lock()
	delete(t.registry.tables, t)
	t.registry.mu.Unlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, k := range t.held {
		k.close(true)
	}
	clear(t.held)
}
