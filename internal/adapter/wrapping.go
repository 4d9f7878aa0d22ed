// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/replica"
)

// Wrapping finds out whether every key is checked. Only then may a
// replica borrow, since handlers hear of what it borrows, and enqueue it.
type Wrapping struct {
	replica *replica.Replica

	mu      sync.Mutex
	wrapped bool
	// strays are the sharded resources that got a handler outside a wrapped constructor.
	strays []string
	// everywhere are calls of HearAll that wait for the answer, in fixed mode.
	everywhere []func()
}

// Construct runs a constructor that is to be wrapped, and returns the handlers that it has added.
func (w *Wrapping) Construct(ctor func()) []*readers.Handler {
	w.mu.Lock()
	w.wrapped = true
	w.findStrays()
	w.mu.Unlock()
	ctor()
	return w.replica.Readers.NewHandlers()
}

// findStrays takes in the handlers that were added outside Construct, with the lock held.
// In fixed mode nothing else shows that a controller was left unwrapped.
func (w *Wrapping) findStrays() {
	for _, h := range w.replica.Readers.NewHandlers() {
		if h.Sharded() {
			w.strays = append(w.strays, h.Resource())
		}
	}
	w.replica.Readers.Enable(w.replica.Leased || w.wrapped && len(w.strays) == 0)
}

// HearAll is for the handlers of a controller that runs on every replica.
func (w *Wrapping) HearAll(controller string, handlers []*readers.Handler) {
	hear := func() {
		for _, h := range handlers {
			h.HearAll("the controller " + controller + " is a webhook or an observer, and runs on every replica for every key")
		}
	}
	if w.replica.Leased {
		hear()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.everywhere = append(w.everywhere, hear)
}

// settle gives fixed mode its answer, once every constructor has run. It names the strays, if only they are in the way.
func (w *Wrapping) settle() (strays []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.replica.Leased || !w.wrapped {
		return nil
	}
	w.findStrays()
	if len(w.strays) == 0 {
		for _, hear := range w.everywhere {
			hear()
		}
	}
	return sets.List(sets.New(w.strays...))
}
