// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/cache/readers"
)

// wrapping is what is known of whether every key is checked. Only then may a
// replica borrow, since handlers hear of what it borrows, and enqueue it.
type wrapping struct {
	wrapped bool
	// strays are the sharded resources that got a handler outside a wrapped constructor.
	strays []string
	// everywhere are calls of HearAll that wait for the answer, in fixed mode.
	everywhere []func()
}

// Construct runs a constructor that is to be wrapped, and returns the handlers that it has added.
func (p *Process) Construct(ctor func()) []*readers.Handler {
	p.mu.Lock()
	p.wrapping.wrapped = true
	p.mu.Unlock()
	p.strayHandlers()
	ctor()
	return p.Readers.NewHandlers()
}

// strayHandlers names the sharded resources that have got a handler outside Construct.
// In fixed mode nothing else shows that a controller was left unwrapped.
func (p *Process) strayHandlers() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.Readers.NewHandlers() {
		if h.Sharded() {
			p.wrapping.strays = append(p.wrapping.strays, h.Resource())
		}
	}
	p.Readers.Enable(p.Mode.Leased || p.wrapping.wrapped && len(p.wrapping.strays) == 0)
	return sets.List(sets.New(p.wrapping.strays...))
}

// checksKeys is asked once every constructor has run.
func (p *Process) checksKeys() bool {
	p.strayHandlers()
	return p.Readers.Enabled()
}

// HearAll is for the handlers of a controller that runs on every replica.
func (p *Process) HearAll(controller string, handlers []*readers.Handler) {
	hear := func() {
		for _, h := range handlers {
			h.HearAll("the controller " + controller + " is a webhook or an observer, and runs on every replica for every key")
		}
	}
	if p.Mode.Leased {
		hear()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wrapping.everywhere = append(p.wrapping.everywhere, hear)
}

// settleFixed is called once every constructor has run.
func (p *Process) settleFixed() {
	strays := p.strayHandlers()
	p.mu.Lock()
	wrapped, everywhere := p.wrapping.wrapped, slices.Clone(p.wrapping.everywhere)
	p.mu.Unlock()
	switch {
	case p.Readers.Enabled():
		for _, hear := range everywhere {
			hear()
		}
	case wrapped:
		p.Log().Warn("Event handlers were added outside a wrapped constructor, and might reconcile other shards' keys. So reads outside the share get no answer: "+unwrappedRemedy,
			"resources", strays)
	}
}
