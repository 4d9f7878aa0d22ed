// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// Controller describes one to NewGate.
type Controller struct {
	// Name is the one that it subscribes to the engine with.
	Name string
	// Primary is an empty object of the type that its keys stand for, or nil.
	Primary runtime.Object
	// Either of these runs on every replica for every key. A webhook's keys need stand for no object.
	Webhook, Observer bool
}

// Gate places one controller's keys, and runs its reconciles as readers.
type Gate struct {
	Keys
	// Everywhere is set if the controller runs on every replica for every key.
	Everywhere bool

	loans *readers.Table
	// primary returns the informers of the type that its keys stand for, if that is known.
	primary func() []readers.Lender
}

// NewGate needs the informers of the controller's primary type only under the UID key.
func (r *Replica) NewGate(c Controller) (*Gate, error) {
	keys, err := newKeys(r, c)
	if err != nil {
		return nil, err
	}
	g := &Gate{Keys: keys, Everywhere: c.Webhook || c.Observer, loans: r.Readers.NewTable()}
	g.primary = func() (lenders []readers.Lender) {
		for _, i := range r.Informers.Of(c.Primary) {
			lenders = append(lenders, i.Lender())
		}
		return lenders
	}
	return g, nil
}

// Run reconciles a key that may be, and returns the error for the work queue. lead is readers.Subject's.
// reconcile is settled unless it is to be tried again for its error.
func (g *Gate) Run(ctx context.Context, key Key, lead func(types.NamespacedName, uint64) bool, reconcile func(context.Context) (settled bool, err error)) (err error) {
	subject := readers.Subject{Key: key.Name, Variant: key.Variant, Place: hashrange.At(key.Hash), Primary: g.primary(), Everywhere: g.Everywhere, Lead: lead}
	failure := g.loans.Reconcile(ctx, subject, func(ctx context.Context) (settled bool) {
		settled, err = reconcile(ctx)
		return settled
	})
	err = retried(err, failure)
	g.reconciled(key, err)
	return err
}

// Forget returns what a key has borrowed, because its object is gone.
func (g *Gate) Forget(key Key) {
	g.loans.Forget(key.Name, key.Variant)
}

// retried has a reconcile tried again after a read that stock would not have failed, whatever it has made of that.
func retried(err, failure error) error {
	switch {
	case failure == nil:
		return err
	case err == nil || errors.Is(err, failure):
		return failure
	default:
		// Unwrapped, a permanent error or a late requeue would stand in the way of the retry.
		return fmt.Errorf("%w; the reconcile ended with: %s", failure, err.Error())
	}
}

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
	ctx, cancel, detach := engine.Detachable(parent)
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
