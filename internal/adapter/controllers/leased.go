// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/backlog"
	"github.com/knshard/knshard/internal/replica/engine"
	"github.com/knshard/knshard/internal/replica/queues"
)

// leased is a reconciler in lease mode, as knative sees it.
type leased struct {
	*runner
	subscription *engine.Subscription
	backlog      *backlog.Backlog
	meter        *queues.Meter
	started      func()
}

func (*leased) wraps() {}

// Promote is called by knative's elector, as the controller starts.
func (l *leased) Promote(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
	l.started()
	return nil
}

func (*leased) Demote(reconciler.Bucket) {}

func (l *leased) Reconcile(ctx context.Context, key string) (err error) {
	origin := l.backlog.Take(key)
	l.meter.Taken()
	if origin == backlog.Flood {
		return controller.NewSkipKey(key)
	}
	defer func() { l.backlog.Done(key, l.outcome(key, err)) }()
	p, ok := l.gate.Place(shardcache.ParseKey(key))
	switch {
	case l.gate.Everywhere:
		return l.observe(ctx, key, p, ok, origin)
	case !ok:
		return controller.NewSkipKey(key)
	}
	ctx, ticket := l.subscription.Enter(ctx, p.Name, p.Hash)
	if ticket == nil {
		return controller.NewSkipKey(key)
	}
	l.begin(ticket, origin)
	defer func() { ticket.Leave(controller.IsSkipKey(err)) }()
	return l.run(ctx, key, p, nil)
}

// begin accounts for a reconcile that has been admitted.
func (l *leased) begin(ticket *engine.Ticket, origin backlog.Origin) {
	ticket.CatchingUp = origin == backlog.Fed
	if !ticket.CatchingUp {
		l.backlog.Started()
	}
}

// listener is the same reconciler, as the engine sees it. The reconciler leads
// one reconciler.Bucket, whose keys are those that are admitted at any moment.
type listener struct {
	*runner
	backlog *backlog.Backlog
}

const keySetName = "knshard"

func (l *listener) Promote(gained hashrange.Set) error {
	fresh := replica.KeysWhere(l.gate, gained.Has)
	urgent := l.replica.Engine.Urgent()
	return l.backlog.Gather(func() error {
		return l.promote(keySet{keySetName, l.leads}, func(_ reconciler.Bucket, key types.NamespacedName) {
			if fresh(key) {
				l.backlog.Add(key, urgent(key))
			}
		})
	})
}

// leads is what the reconciler's IsLeaderFor comes to.
func (l *listener) leads(key types.NamespacedName) bool {
	p, ok := l.gate.Place(key)
	if !ok {
		return false
	}
	if lead := l.replica.Readers.Current().Lead; l.gate.Everywhere && lead != nil {
		return lead(key, p.Hash)
	}
	return l.replica.Engine.Owns(p.Hash)
}

// Demote shows the reconciler the keys that it has lost. While it keeps some,
// that is under another name, which leaves what it leads in place.
func (l *listener) Demote(lost engine.KeySet, last bool) {
	name := keySetName
	if !last {
		name += "-given"
	}
	l.inner.Demote(keySet{name, lost})
}

func (l *listener) Enqueue(key types.NamespacedName) {
	l.backlog.Add(key, false)
}

func (l *listener) Keys(ranges hashrange.Set) engine.KeySet {
	return l.gate.Within(ranges)
}

func (l *listener) Workers() int {
	return l.impl.Concurrency
}

// queue is a controller's, as a backlog.Queue.
type queue struct {
	impl *controller.Impl
}

func (q queue) Add(key types.NamespacedName) { q.impl.EnqueueSlowKey(key) }
func (q queue) Len() int                     { return q.impl.WorkQueue().Len() }
func (q queue) Workers() int                 { return q.impl.Concurrency }

// keySet is a reconciler.Bucket. Elsewhere in knshard a bucket is a replica's Lease.
type keySet struct {
	name string
	has  engine.KeySet
}

func (s keySet) Name() string                      { return s.name }
func (s keySet) Has(key types.NamespacedName) bool { return s.has(key) }
