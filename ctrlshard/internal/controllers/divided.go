// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/knshard/knshard/ctrlshard/internal/caches"
	"github.com/knshard/knshard/ctrlshard/internal/relay"
	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/engine"
	"github.com/knshard/knshard/internal/replica/queues"
)

// Config is what a divided controller needs.
type Config struct {
	Replica *replica.Replica
	Relay   *relay.Relay
	// Primary is the type that its keys stand for.
	Primary caches.Kind
	// Campaign is called before a key with the leader's hash is reconciled.
	Campaign func()
}

// divided is a controller's reconciler. queue.go has it as the controller's queue, and listener.go as the engine sees it.
type divided[Request comparable] struct {
	Config
	name    string
	workers int
	key     keyFunc[Request]
	inner   reconcile.TypedReconciler[Request]
	gate    *replica.Gate
	watches *watches
	ledger  *ledger[Request]
	// working is closed when a worker first asks for a request.
	working     chan struct{}
	noteWorking func()

	// isUrgent belongs to the engine's calls, of which Promote is the first.
	isUrgent func(types.NamespacedName) bool

	// These three are set when the controller makes its queue, before its sources start.
	queue        stockQueue[Request]
	meter        *queues.Meter
	subscription *engine.Subscription
}

func (key keyFunc[Request]) Divide(c *Controller, cfg Config) (<-chan struct{}, manager.RunnableFunc, error) {
	gate, err := cfg.Replica.NewGate(replica.Controller{Name: c.Name, Primary: cfg.Primary.Object()})
	if err != nil {
		return nil, nil, err
	}
	do, newQueue := hooks[Request](c)
	d := &divided[Request]{
		Config: cfg, name: c.Name, workers: c.Workers, key: key, inner: *do, gate: gate, ledger: newLedger[Request](), working: make(chan struct{}),
		watches: &watches{replica: cfg.Replica, primary: cfg.Primary, gate: gate},
	}
	d.noteWorking = sync.OnceFunc(func() { close(d.working) })
	*do = d
	newStock := *newQueue
	*newQueue = func(name string, limiter workqueue.TypedRateLimiter[Request]) workqueue.TypedRateLimitingInterface[Request] {
		d.queue = stockQueue[Request]{newStock(name, limiter)}
		d.meter = cfg.Replica.Queues.Add(clock.RealClock{}, d.queue.Len)
		d.subscription = cfg.Replica.Engine.Subscribe(c.Name, listener[Request]{d})
		cfg.Replica.Engine.OnShareChange(d.forgetLost)
		cfg.Relay.Register(c.Name, listener[Request]{d})
		return queue[Request]{d.queue.TypedRateLimitingInterface, d}
	}
	return d.working, func(ctx context.Context) error { return c.Start(caches.WithWatcher(ctx, d.watches)) }, nil
}

func (d *divided[Request]) place(r Request) replica.Key {
	key, _ := d.gate.Place(d.key(r))
	key.Variant = variantOf(r)
	return key
}

// Reconcile implements reconcile.TypedReconciler.
func (d *divided[Request]) Reconcile(ctx context.Context, r Request) (result reconcile.Result, err error) {
	key := d.place(r)
	if key.Hash == d.Replica.Key.Leader() {
		// Such a reconcile may start controllers and goroutines, which only the end of the process stops.
		d.Campaign()
	}
	ctx, ticket := d.enter(caches.WithWatcher(ctx, nil), key)
	if ticket == nil {
		d.turnAway(r, key)
		return result, nil
	}
	defer ticket.Leave(false)
	debt := d.ledger.begin(r)
	ticket.CatchingUp = debt.gained
	var settled bool
	defer func() { d.ledger.end(r, debt, settled) }()

	var own error
	err = d.gate.Run(ctx, key, nil, func(ctx context.Context) (bool, error) {
		result, own = d.inner.Reconcile(ctx, r)
		return isSettled(own), own
	})
	if own == nil && err != nil {
		// A read has failed. controller-runtime would warn of a requeue beside an error.
		return reconcile.Result{Priority: result.Priority}, err
	}
	settled = isSettled(err)
	if settled && debt.deleted && !d.watches.exists(key.Name) {
		d.gate.Forget(key)
	}
	return result, err
}

func isSettled(err error) bool {
	return err == nil || errors.Is(err, reconcile.TerminalError(nil))
}

// enter keeps the deadline of a controller's ReconciliationTimeout, which a ticket's context would hide.
func (d *divided[Request]) enter(ctx context.Context, key replica.Key) (context.Context, *engine.Ticket) {
	admitted, ticket := d.subscription.Enter(ctx, engineName(key), key.Hash)
	if _, timed := ctx.Deadline(); !timed || ticket == nil {
		return admitted, ticket
	}
	// The controller cancels the parent when the reconcile has returned.
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(admitted, func() { cancel(context.Cause(admitted)) })
	return ctx, ticket
}
