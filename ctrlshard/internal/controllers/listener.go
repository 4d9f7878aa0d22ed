// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// listener is a divided controller as the engine and the relay see it.
type listener[Request comparable] struct {
	*divided[Request]
}

// Promote implements engine.Listener.
func (l listener[Request]) Promote(gained hashrange.Set) error {
	l.isUrgent = l.Replica.Engine.Urgent()
	l.watches.replay(gained)
	for _, r := range l.ledger.remembered() {
		if key := l.place(r); gained.Has(key.Hash) {
			l.subscription.Defer(engineName(key), key.Hash)
		}
	}
	return nil
}

// Demote implements engine.Listener. A reconciler has no way to be told.
func (listener[Request]) Demote(engine.KeySet, bool) {}

// Keys implements engine.Listener.
func (listener[Request]) Keys(hashrange.Set) engine.KeySet { return nil }

// Workers implements engine.Listener.
func (l listener[Request]) Workers() int { return l.workers }

// Enqueue implements engine.Listener. Changes go first, and so do the keys that were busy on their last replica.
func (l listener[Request]) Enqueue(name types.NamespacedName) {
	r := fromEngineName[Request](name)
	priority := handler.LowPriority
	if l.isUrgent(name) {
		priority = 0
	}
	l.ledger.note(r, mark{gained: true})
	l.queue.add(priorityqueue.AddOpts{Priority: &priority}, r)
}

// flushPoll is short beside the requests that follow a flush.
const flushPoll = 20 * time.Millisecond

// Flush implements engine.Listener. Keys whose objects exist need no wait, since their next owner is told of them all.
func (l listener[Request]) Flush(ctx context.Context, ranges hashrange.Set, done func()) {
	go func() {
		owed := l.ledger.owed(func(r Request) bool {
			key := l.place(r)
			return ranges.Has(key.Hash) && !l.watches.exists(key.Name)
		})
		defer l.ledger.hurry(owed)()
		for r := range owed {
			l.queue.add(priorityqueue.AddOpts{Priority: new(-handler.LowPriority)}, r)
		}
		err := wait.PollUntilContextCancel(ctx, flushPoll, true, func(context.Context) (bool, error) {
			return l.ledger.isPaid(owed) || l.queue.ShuttingDown(), nil
		})
		if err == nil {
			done()
		}
	}()
}

// Receive implements relay.Receiver.
func (l listener[Request]) Receive(request string) {
	r, ok := decode[Request](request)
	if !ok {
		l.Replica.Log.Warn("Dropping a request from a replica whose controller has another type of request", "controller", l.name)
		return
	}
	if !l.offer(priorityqueue.AddOpts{}, r, l.place(r), mark{}) {
		l.ledger.remember(r)
	}
}

// Missed implements relay.Receiver.
func (l listener[Request]) Missed() {
	if admitted := l.Replica.Engine.Admitted(); !admitted.Empty() {
		l.watches.replay(admitted)
	}
}
