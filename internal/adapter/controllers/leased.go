// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/engine"
	"github.com/knshard/knshard/internal/hashrange"
)

// leased is a reconciler in lease mode, as knative sees it.
type leased struct {
	inner        leaderAware
	process      *adapter.Process
	keys         keys
	subscription *engine.Subscription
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
	p, ok := l.keys.place(parseKey(key))
	if !ok {
		return controller.NewSkipKey(key)
	}
	ctx, ticket := l.subscription.Enter(ctx, p.key, p.hash)
	if ticket == nil {
		return controller.NewSkipKey(key)
	}
	defer func() { ticket.Leave(controller.IsSkipKey(err)) }()
	err = l.process.RetryIfIncomplete(func() error { return l.inner.Reconcile(adapter.WithProcess(ctx, l.process), key) })
	l.keys.reconciled(p, err)
	return err
}

// listener is the same reconciler, as the engine sees it. The reconciler leads
// one reconciler.Bucket, whose keys are those that are admitted at any moment.
type listener struct {
	inner  leaderAware
	impl   *controller.Impl
	engine *engine.Engine
	keys   keys
}

const keySetName = "knshard"

func (l *listener) Promote(gained hashrange.Set) error {
	fresh := keySet{keySetName, keysWhere(l.keys, gained.Has)}
	return l.inner.Promote(keySet{keySetName, keysWhere(l.keys, l.engine.Owns)}, func(_ reconciler.Bucket, key types.NamespacedName) {
		l.impl.MaybeEnqueueBucketKey(fresh, key)
	})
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
	l.impl.EnqueueSlowKey(key)
}

func (l *listener) Keys(ranges hashrange.Set) engine.KeySet {
	return l.keys.within(ranges)
}

// keySet is a reconciler.Bucket. Elsewhere in knshard a bucket is a replica's Lease.
type keySet struct {
	name string
	has  engine.KeySet
}

func (s keySet) Name() string                      { return s.name }
func (s keySet) Has(key types.NamespacedName) bool { return s.has(key) }
