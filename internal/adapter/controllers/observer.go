// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/internal/replica/backlog"
	"github.com/knshard/knshard/internal/replica/engine"
)

// This file is about reconcilers that run on every replica for every key.

// maxNesting bounds how many wrappers observes looks through, which may point at each other.
const maxNesting = 6

// observes reports whether a reconciler has a part for replicas that do not lead.
// Generated code keeps the adopter's reconciler in a private field.
func observes(r controller.Reconciler) bool {
	return hasObserver(reflect.ValueOf(r), maxNesting)
}

func hasObserver(v reflect.Value, depth int) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || depth == 0 {
		return false
	}
	// With constant names, the linker need not keep every method of every type.
	t := v.Type()
	_, observesKind := t.MethodByName("ObserveKind")
	_, observesFinalization := t.MethodByName("ObserveFinalizeKind")
	if observesKind || observesFinalization {
		return true
	}
	if _, wraps := t.MethodByName("Reconcile"); !wraps {
		return false
	}
	if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			if hasObserver(v.Field(i), depth-1) {
				return true
			}
		}
	}
	return false
}

// observe reconciles a key whether or not it is admitted here.
func (l *leased) observe(ctx context.Context, key string, p placement, placed bool, origin backlog.Origin) (err error) {
	if len(l.process.Engine.Stale()) > 0 {
		return controller.NewRequeueAfter(staleRetry)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	lead := &leadership{subscription: l.subscription, engine: l.process.Engine, cancel: cancel, tickets: map[uint64]*engine.Ticket{}}
	defer func() { lead.end(controller.IsSkipKey(err)) }()
	// A reconciler may act on its key without asking, and its work counts in any case.
	if placed && lead.claim(p.key, p.hash) {
		l.begin(lead.tickets[p.hash], origin)
	}
	return l.run(ctx, key, p, lead.claim)
}

// leadership has a ticket for each key that one reconcile has been told that it
// leads. A webhook's asks about another key than the one that it was called for.
type leadership struct {
	subscription *engine.Subscription
	engine       *engine.Engine
	cancel       context.CancelCauseFunc

	mu sync.Mutex
	// tickets is nil once the reconcile has ended.
	tickets map[uint64]*engine.Ticket
}

func (l *leadership) claim(key types.NamespacedName, hash uint64) bool {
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

func (l *leadership) end(skipped bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, ticket := range l.tickets {
		ticket.Leave(skipped)
	}
	l.tickets = nil
}
