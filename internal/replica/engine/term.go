// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Term is a replica's one time as the leader, which is whoever has the hash of the key with no namespace and no name.
// Under the namespace key that has every cluster-scoped key. The Engine's lock guards a Term.
//
// Unlike a Ticket it counts as no work, and outlasts a stale cache: what leads cannot be started a second time.
type Term struct {
	// Begun is done once the hash is admitted. From then on no other replica gets that before End, or before Lost is done.
	Begun context.Context
	// Recalled is done once a drain waits for End.
	Recalled context.Context
	// Lost is done, with the cause, once nothing waits any longer.
	Lost context.Context

	engine        *Engine
	hash          uint64
	begin, recall context.CancelFunc
	lose          context.CancelCauseFunc
}

// Campaign returns a Term, which begins if this replica ever has the hash. Call it once.
func (e *Engine) Campaign() *Term {
	t := &Term{engine: e, hash: e.cfg.Key.Leader()}
	t.Begun, t.begin = context.WithCancel(context.Background())
	t.Recalled, t.recall = context.WithCancel(context.Background())
	t.Lost, t.lose = context.WithCancelCause(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.term = t
	e.update()
	return t
}

// End says that all which leads has stopped, or will never start.
func (t *Term) End() {
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.term = nil
	e.wake()
}

// follow takes in the Assignment. lapse is set if that has run out.
func (t *Term) follow(admitted hashrange.Set, lapse error) {
	switch {
	case t == nil:
	case t.Begun.Err() == nil:
		if admitted.Has(t.hash) {
			t.engine.pin(t.hash)
			t.begin()
		}
	case lapse != nil:
		t.lose(lapse)
	case t.holdsUp(hashrange.All().Minus(t.engine.assignment.Cache)):
		t.lose(t.engine.assignment.Cause)
	case t.holdsUp(hashrange.All().Minus(t.engine.assignment.Admit)):
		t.recall()
	}
}

// holdsUp reports whether a drain of ranges must wait for the Term.
func (t *Term) holdsUp(ranges hashrange.Set) bool {
	return t != nil && t.Begun.Err() != nil && ranges.Has(t.hash) && !t.engine.assignment.Staying.Has(t.hash)
}
