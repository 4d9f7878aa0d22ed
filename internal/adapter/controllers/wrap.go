// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/backlog"
)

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
	return func(ctx context.Context, cmw configmap.Watcher) (impl *controller.Impl) {
		p := adapter.GetParts(ctx)
		if p == nil {
			return ctor(ctx, cmw)
		}
		p.Logger.Use(ctx)
		c := &construction{parts: p}
		handlers := p.Wrapping.Construct(func() { impl = ctor(c.context(ctx), cmw) })
		p.Logger.Must(wrap(c, getLeaseMode(ctx), impl, handlers))
		c.done.Store(true)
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
func wrap(c *construction, mode *leaseMode, impl *controller.Impl, handlers []*readers.Handler) error {
	if _, twice := impl.Reconciler.(wrapper); twice {
		return nil
	}
	p := c.parts
	inner, ok := impl.Reconciler.(leaderAware)
	if !ok {
		return fmt.Errorf("the reconciler %T is not leader-aware: embed reconciler.LeaderAwareFuncs, with a PromoteFunc that enqueues its keys", impl.Reconciler)
	}
	gate, err := p.Replica.NewGate(replica.Controller{Name: impl.Name, Primary: c.primary, Webhook: isWebhook(inner), Observer: observes(inner)})
	if err != nil {
		return fmt.Errorf("cannot shard the controller %q: %w", impl.Name, err)
	}

	r := &runner{impl: impl, inner: inner, construction: c, replica: p.Replica, gate: gate}
	if gate.Everywhere {
		p.Wrapping.HearAll(impl.Name, handlers)
	}
	c.bindTrackers(r)

	var w wrapper = &fixed{r}
	if mode != nil {
		mode.controllers = append(mode.controllers, impl.Name)
		primary := cmp.Or(c.primary, listedType(inner))
		if _, ok := primary.(*corev1.Namespace); ok {
			mode.namespaceKeys = append(mode.namespaceKeys, impl.Name)
		}
		r.objects = p.Replica.Informers.Of(primary)
		gained := backlog.New(queue{impl})
		w = &leased{
			runner: r, backlog: gained, meter: p.Replica.Queues.Add(clock.RealClock{}, gained.Len), started: mode.controllersStarted,
			subscription: p.Replica.Engine.Subscribe(impl.Name, &listener{runner: r, backlog: gained}),
		}
	}
	impl.Reconciler = keepServing(w, inner, p.Replica.Readers)
	return nil
}
