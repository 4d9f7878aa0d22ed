// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Share returns the ranges that are wanted, warm or fixed. It takes no lock.
func (e *Engine) Share() hashrange.Set {
	return *e.share.Load()
}

// NamespaceKeys names the controllers whose keys have the hashes of the namespaces that they name. It takes no lock.
func (e *Engine) NamespaceKeys() []string {
	return *e.namespaceKeys.Load()
}

// OnShareChange has changed called after each change of Share, with no lock held. Calls may overlap.
func (e *Engine) OnShareChange(changed func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.onShareChange = append(e.onShareChange, changed)
}

// changeShare must precede the caches' Hold, so that handlers take a gained object for this replica's.
func (e *Engine) changeShare(a protocol.Assignment) {
	e.share.Store(new(a.Cache.Union(a.Warm).Union(e.cfg.Fixed)))
	for _, changed := range e.onShareChange {
		e.cfg.Clock.AfterFunc(0, changed)
	}
}

// Pin keeps a key's hash from being levelled away, because its reconcile has started something that only this process has.
func (e *Engine) Pin(hash uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pin(hash)
}

func (e *Engine) pin(hash uint64) {
	if !e.pinned.Has(hash) {
		e.pinned = e.pinned.Union(hashrange.Set{{First: hash, Last: hash}})
	}
}

// Pinned implements coordinator.Local.
func (e *Engine) Pinned() hashrange.Set {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pinned
}
