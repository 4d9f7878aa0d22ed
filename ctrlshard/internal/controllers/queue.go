// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/knshard/knshard/internal/replica"
)

// stockQueue is the controller's own, which may know no priorities.
type stockQueue[Request comparable] struct {
	workqueue.TypedRateLimitingInterface[Request]
}

func (q stockQueue[Request]) add(o priorityqueue.AddOpts, r Request) {
	switch prioritised, ok := q.TypedRateLimitingInterface.(priorityqueue.PriorityQueue[Request]); {
	case ok:
		prioritised.AddWithOpts(o, r)
	case o.RateLimited:
		q.AddRateLimited(r)
	case o.After > 0:
		q.AddAfter(r, o.After)
	default:
		q.Add(r)
	}
}

func (q stockQueue[Request]) get() (r Request, priority int, shutdown bool) {
	if prioritised, ok := q.TypedRateLimitingInterface.(priorityqueue.PriorityQueue[Request]); ok {
		return prioritised.GetWithPriority()
	}
	r, shutdown = q.Get()
	return r, 0, shutdown
}

// queue is what the controller's sources and workers see. Other replicas' keys count in none of its metrics.
type queue[Request comparable] struct {
	workqueue.TypedRateLimitingInterface[Request]
	d *divided[Request]
}

var _ priorityqueue.PriorityQueue[string] = queue[string]{}

func (q queue[Request]) Add(r Request) {
	q.d.add(priorityqueue.AddOpts{}, r)
}

func (q queue[Request]) AddAfter(r Request, after time.Duration) {
	q.d.add(priorityqueue.AddOpts{After: after}, r)
}

func (q queue[Request]) AddRateLimited(r Request) {
	q.d.add(priorityqueue.AddOpts{RateLimited: true}, r)
}

func (q queue[Request]) AddWithOpts(o priorityqueue.AddOpts, requests ...Request) {
	for _, r := range requests {
		q.d.add(o, r)
	}
}

func (q queue[Request]) Get() (Request, bool) {
	r, _, shutdown := q.GetWithPriority()
	return r, shutdown
}

func (q queue[Request]) GetWithPriority() (Request, int, bool) {
	d := q.d
	d.noteWorking()
	for {
		r, priority, shutdown := d.queue.get()
		if shutdown {
			return r, priority, true
		}
		d.meter.Taken()
		key := d.place(r)
		switch makesWay := d.ledger.makesWay(r); {
		case !d.subscription.Admits(engineName(key), key.Hash):
			d.turnAway(r, key)
			d.queue.Forget(r)
		case makesWay && d.queue.Len() > 0:
			d.queue.add(priorityqueue.AddOpts{After: flushPoll, Priority: &priority}, r)
		default:
			return r, priority, false
		}
		d.queue.Done(r)
	}
}

func (q queue[Request]) Done(r Request) {
	q.d.ledger.done(r)
	q.d.queue.Done(r)
}

// add takes in a request according to where it has come from.
func (d *divided[Request]) add(o priorityqueue.AddOpts, r Request) {
	key := d.place(r)
	c := d.watches.cause()
	switch {
	case c == nil && d.ledger.hasReturned(r):
		// This is the worker's own requeue.
		d.queue.add(o, r)
	case c == nil:
		d.addUnwatched(o, r, key)
	case c.gained.Has(key.Hash):
		// A handler has probably asked for it already, while its range was being read.
		d.ledger.note(r, mark{})
		d.subscription.Defer(engineName(key), key.Hash)
	case c.gained.Empty() && d.offer(o, r, key, mark{deleted: c.deletes(key.Name)}):
	case c.isUnheard(key.Hash) && !d.Replica.Engine.Owns(key.Hash) && !d.watches.exists(key.Name):
		// Its replica borrows what its reconcile reads, but it may never have had one.
		d.Relay.Send(d.name, encode(r))
	}
}

// offer enqueues a request, now or once it is admitted, if its key is this replica's. It reports whether that was now.
func (d *divided[Request]) offer(o priorityqueue.AddOpts, r Request, key replica.Key, m mark) bool {
	// The ledger comes first, since the engine may ask for the request at once.
	if m.unwatched || d.Replica.Engine.Share().Has(key.Hash) {
		d.ledger.note(r, m)
	}
	admitted := d.subscription.Admits(engineName(key), key.Hash)
	if admitted {
		d.queue.add(o, r)
	}
	return admitted
}

// addUnwatched is for a request that has not come from the manager's cache, so that no other replica need know of it.
func (d *divided[Request]) addUnwatched(o priorityqueue.AddOpts, r Request, key replica.Key) {
	m := mark{unwatched: true}
	if o.After > 0 || o.RateLimited {
		d.ledger.note(r, m)
		d.queue.add(o, r)
	} else if !d.offer(o, r, key, m) {
		d.turnAway(r, key)
	}
}

// turnAway is for a request that is not admitted.
func (d *divided[Request]) turnAway(r Request, key replica.Key) {
	if !d.ledger.turnAway(r, d.Replica.Engine.Share().Has(key.Hash)).unwatched {
		return
	}
	d.ledger.remember(r)
	select {
	case <-d.working:
		d.Relay.Send(d.name, encode(r))
	default:
		// A source has asked for it as it started, as it does on every replica.
	}
}

// forgetLost is for when the share has changed.
func (d *divided[Request]) forgetLost() {
	d.ledger.keep(func(r Request) bool { return d.Replica.Engine.Share().Has(d.place(r).Hash) })
}
