// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/backlog"
)

// construction passes from For to the Wrap around it.
type construction struct {
	primary runtime.Object
}

type constructionKey struct{}

// For names the primary type of ctor's controller.
func For(primary runtime.Object, ctor injection.ControllerConstructor) injection.ControllerConstructor {
	return func(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
		if c, ok := ctx.Value(constructionKey{}).(*construction); ok {
			c.primary = primary
		}
		return ctor(ctx, cmw)
	}
}

// Wrap makes ctor's controller reconcile only the keys that this replica owns.
func Wrap(ctor injection.ControllerConstructor) injection.ControllerConstructor {
	return func(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
		p := adapter.GetProcess(ctx)
		if p == nil {
			return ctor(ctx, cmw)
		}
		p.UseLogger(ctx)
		mode := getLeaseMode(ctx)
		if mode != nil {
			mode.noteHandlers(p, false)
			defer mode.noteHandlers(p, true)
		}
		c := &construction{}
		impl := ctor(context.WithValue(ctx, constructionKey{}, c), cmw)
		p.Must(wrap(p, mode, impl, c.primary))
		return impl
	}
}

// leaderAware is what sharedmain requires of a reconciler under any election.
type leaderAware interface {
	controller.Reconciler
	reconciler.LeaderAware
}

type wrapper interface {
	leaderAware
	wraps()
}

// wrap replaces impl's reconciler. mode is nil in fixed mode.
func wrap(p *adapter.Process, mode *leaseMode, impl *controller.Impl, primary runtime.Object) error {
	if _, twice := impl.Reconciler.(wrapper); twice {
		return nil
	}
	inner, ok := impl.Reconciler.(leaderAware)
	if !ok {
		return fmt.Errorf("the reconciler %T is not leader-aware: embed reconciler.LeaderAwareFuncs, with a PromoteFunc that enqueues its keys", impl.Reconciler)
	}
	keys, err := newKeys(p, primary, isWebhook(inner))
	if err != nil {
		return fmt.Errorf("cannot shard the controller %q: %w", impl.Name, err)
	}

	p.Wrapped()
	if !isWebhook(inner) {
		warn := sync.OnceFunc(func() { warnOfClusterScope(p, impl.Name) })
		if keys = (warnsOfClusterScope{keys, warn}); p.ClusterScoped(primary) {
			warn()
		}
	}

	var w wrapper = &fixed{leaderAware: inner, process: p, keys: keys}
	if mode != nil {
		mode.controllers = append(mode.controllers, impl.Name)
		gained := backlog.New(queue{impl})
		w = &leased{
			inner: inner, process: p, keys: keys, backlog: gained, started: mode.controllersStarted,
			subscription: p.Engine.Subscribe(impl.Name, &listener{inner: inner, backlog: gained, engine: p.Engine, keys: keys}),
		}
	}
	impl.Reconciler = keepServing(w, inner)
	return nil
}

// fixed adds the key check to a reconciler under stock election.
type fixed struct {
	leaderAware
	process *adapter.Process
	keys    keys
}

// staleRetry is how soon a key that waits for a stale cache is tried again.
const staleRetry = 5 * time.Second

func (*fixed) wraps() {}

func (f *fixed) Reconcile(ctx context.Context, key string) error {
	p, ok := f.keys.place(parseKey(key))
	switch e := f.process.Engine; {
	case !ok || !e.Owns(p.hash):
		return controller.NewSkipKey(key)
	case len(e.Stale()) > 0:
		return controller.NewRequeueAfter(staleRetry)
	}
	err := f.process.RetryIfIncomplete(func() error { return f.leaderAware.Reconcile(adapter.WithProcess(ctx, f.process), key) })
	f.keys.reconciled(p, err)
	return err
}
