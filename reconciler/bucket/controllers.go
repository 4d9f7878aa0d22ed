// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/webhook"

	"github.com/knshard/knshard/internal/shard"
)

// Controllers wraps constructors so that their controllers reconcile only the
// keys that this replica owns. Lease mode needs it for every controller.
//
// In lease mode, a reconcile's context is cancelled if its key is taken away.
// In fixed mode only the check of the key is added, and with sharding off,
// nothing. A webhook keeps serving on every replica.
func Controllers(ctors ...injection.ControllerConstructor) []injection.ControllerConstructor {
	wrapped := make([]injection.ControllerConstructor, len(ctors))
	for i, ctor := range ctors {
		wrapped[i] = func(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
			return construct(ctx, cmw, ctor)
		}
	}
	return wrapped
}

// For names the primary type of ctor's controller: the type of the objects
// that its keys stand for. Under the UID key, Controllers needs that to find
// the UID of a key. Under the namespace key it makes no difference.
func For(primary runtime.Object, ctor injection.ControllerConstructor) injection.ControllerConstructor {
	return func(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
		if c, ok := ctx.Value(constructionKey{}).(*construction); ok {
			c.primary = primary
		}
		return ctor(ctx, cmw)
	}
}

// construction passes from For to the Controllers around it.
type construction struct {
	primary runtime.Object
}

type constructionKey struct{}

// leaderAware is what sharedmain requires of a reconciler under any election.
type leaderAware interface {
	controller.Reconciler
	reconciler.LeaderAware
}

func construct(ctx context.Context, cmw configmap.Watcher, ctor injection.ControllerConstructor) *controller.Impl {
	caches := shard.CachesFrom(ctx)
	if caches == nil {
		return ctor(ctx, cmw)
	}
	caches.UseLogger(ctx)
	m, leasing := caches.Mode.Leases.(*member)
	if leasing {
		m.noteHandlers(caches, false)
		defer m.noteHandlers(caches, true)
	}

	c := &construction{}
	impl := ctor(context.WithValue(ctx, constructionKey{}, c), cmw)
	if _, twice := impl.Reconciler.(wrapper); twice {
		return impl
	}
	inner, ok := impl.Reconciler.(leaderAware)
	if !ok {
		caches.Log().Fatalf("The reconciler %T is not leader-aware: embed reconciler.LeaderAwareFuncs, with a PromoteFunc that enqueues its keys", impl.Reconciler)
	}
	keys, err := newKeys(caches, c.primary, isWebhook(inner))
	if err != nil {
		caches.Log().Fatalf("Cannot shard the controller %q: %v", impl.Name, err)
	}

	var w wrapper = &fixed{leaderAware: inner, caches: caches, keys: keys}
	if leasing {
		l := newLeased(m, caches, impl, inner, keys)
		m.controllers = append(m.controllers, l)
		w = l
	}
	impl.Reconciler = keepServing(w, inner)
	return impl
}

type wrapper interface {
	leaderAware
	wraps()
}

// fixed adds the key check to a reconciler under stock election.
type fixed struct {
	leaderAware
	caches *shard.Caches
	keys   keys
}

func (*fixed) wraps() {}

func (f *fixed) Reconcile(ctx context.Context, key string) error {
	p, ok := f.keys.place(parseKey(key))
	if !ok || !f.caches.Mode.Owns(p.hash) {
		return controller.NewSkipKey(key)
	}
	err := f.leaderAware.Reconcile(f.caches.Attach(ctx), key)
	f.keys.reconciled(p, err)
	return err
}

// tripwire is the bucket that the elector offers in lease mode. Wrappers
// ignore it, so only a controller that was left unwrapped asks it about a key.
type tripwire struct {
	member *member
}

func (tripwire) Name() string {
	return "none, since knshard assigns the keys"
}

func (t tripwire) Has(key types.NamespacedName) bool {
	// There are no caches among fake clients, where lease mode owns everything.
	caches := t.member.caches.Load()
	if caches != nil {
		caches.Log().Fatalf("A controller that is not wrapped was about to reconcile %q: %s", key, wrapRemedy)
	}
	return caches == nil
}

func isWebhook(r controller.Reconciler) bool {
	switch r.(type) {
	case webhook.AdmissionController, webhook.ConversionController:
		return true
	}
	return false
}

// keepServing gives w the methods by which sharedmain knows inner for a webhook.
func keepServing(w wrapper, inner controller.Reconciler) controller.Reconciler {
	switch hook := inner.(type) {
	case webhook.AdmissionController:
		if stateless, ok := inner.(webhook.StatelessAdmissionController); ok {
			return struct {
				wrapper
				webhook.AdmissionController
				webhook.StatelessAdmissionController
			}{w, hook, stateless}
		}
		return struct {
			wrapper
			webhook.AdmissionController
		}{w, hook}
	case webhook.ConversionController:
		return struct {
			wrapper
			webhook.ConversionController
		}{w, hook}
	}
	return w
}
