// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/replica/engine"
)

// Leadership has a ticket for each key that one reconcile has been told that it leads, where the
// controller runs everywhere. A webhook's asks about another key than the one that it was called for.
type Leadership struct {
	subscription *engine.Subscription
	engine       *engine.Engine
	cancel       context.CancelCauseFunc
	// detach ends the tie between the reconcile's context and that of the caller.
	detach func() bool

	mu sync.Mutex
	// tickets is nil once the reconcile has ended.
	tickets map[uint64]*engine.Ticket
}

// NewLeadership also returns the context for the reconcile, which is cancelled with any of its tickets.
func NewLeadership(parent context.Context, e *engine.Engine, s *engine.Subscription) (context.Context, *Leadership) {
	// A parent would hold on to a child that is never cancelled.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	detach := context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
	return ctx, &Leadership{subscription: s, engine: e, cancel: cancel, detach: detach, tickets: map[uint64]*engine.Ticket{}}
}

// Claim reports whether the reconcile leads a key. If so, a handover of the key waits for End.
func (l *Leadership) Claim(key types.NamespacedName, hash uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tickets == nil || l.tickets[hash] != nil {
		return l.engine.Owns(hash)
	}
	ctx, ticket := l.subscription.Enter(context.Background(), key, hash)
	if ticket == nil {
		return false
	}
	context.AfterFunc(ctx, func() { l.cancel(context.Cause(ctx)) })
	l.tickets[hash] = ticket
	return true
}

// Ticket returns that of a hash which has been claimed.
func (l *Leadership) Ticket(hash uint64) *engine.Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tickets[hash]
}

// End is engine.Ticket's Leave for every ticket. The context stays alive here too.
func (l *Leadership) End(skipped bool) {
	l.detach()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ticket := range l.tickets {
		ticket.Leave(skipped)
	}
	l.tickets = nil
}
