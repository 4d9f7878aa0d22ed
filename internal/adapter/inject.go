// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"

	"github.com/knshard/knshard/internal/replica"
)

func init() {
	// Client injectors run before any factory's, and are given the rest.Config.
	injection.Default.RegisterClient(injectParts)
	injection.Default.RegisterFilteredInformers(withFollowingClients)
	injection.Fake.RegisterClient(func(ctx context.Context, _ *rest.Config) context.Context {
		if m := GetMode(ctx); m != nil {
			m.fake.Store(true)
		}
		return ctx
	})
	RegisterService(prepareReplica)
}

func injectParts(ctx context.Context, cfg *rest.Config) context.Context {
	if GetMode(ctx) == nil {
		return ctx
	}
	p := newParts(ctx, cfg)
	if kube, ok := kubeclient.Get(ctx).(replica.Clientset); ok {
		p.Replica.Intercept(kube)
	}
	if !p.Replica.Leased {
		ctx = withElectionPerSelector(ctx, p.Replica)
	}
	return WithParts(ctx, p)
}

// WithFakeParts gives ctx Parts for fake clients. They serve fixed mode
// only: lease mode needs a server, so under them it holds and admits everything.
func WithFakeParts(ctx context.Context) context.Context {
	if m := GetMode(ctx); m == nil || m.Leased || GetParts(ctx) != nil {
		return ctx
	}
	return WithParts(ctx, newParts(ctx, nil))
}

// A Service is called with the injected context after the constructors have
// run. It checks the set-up, and returns what is to run until the process ends.
type Service func(injected context.Context, p *Parts) (run func(context.Context), err error)

// RegisterService has every replica run s. No controller starts until s has returned.
func RegisterService(s Service) {
	// Only this kind of injector may return no informer, as it must with sharding off.
	injection.Default.RegisterFilteredInformers(func(ctx context.Context) (context.Context, []controller.Informer) {
		if GetParts(ctx) == nil {
			return ctx, nil
		}
		return ctx, []controller.Informer{&serviceInformer{service: s, injected: ctx}}
	})
}

// serviceInformer poses as an informer, because sharedmain runs those after the
// constructors and holds the controllers back until all have synced.
type serviceInformer struct {
	service  Service
	injected context.Context
	prepared atomic.Bool
}

func (s *serviceInformer) Run(stop <-chan struct{}) {
	p := GetParts(s.injected)
	run, err := s.service(s.injected, p)
	p.Logger.Must(err)
	s.prepared.Store(true)
	run(wait.ContextForChannel(stop))
}

func (s *serviceInformer) HasSynced() bool {
	return s.prepared.Load()
}

// prepareReplica is the Service of both modes.
func prepareReplica(injected context.Context, p *Parts) (func(context.Context), error) {
	// knative's tracker, too, forgets what has not been asked for in that time.
	return func(ctx context.Context) { p.Replica.Run(ctx, controller.GetTrackerLease(injected)) }, check(p)
}

// withFollowingClients covers the dynamic client, and those that constructors make
// from the config. It runs once the duck factories have taken the client that they read whole types with.
func withFollowingClients(ctx context.Context) (context.Context, []controller.Informer) {
	p := GetParts(ctx)
	if p == nil {
		return ctx, nil
	}
	cfg := rest.CopyConfig(p.Replica.Server.Config)
	cfg.Wrap(p.Replica.Following)
	if _, stock := ctx.Value(dynamicclient.Key{}).(*dynamic.DynamicClient); stock {
		ctx = context.WithValue(ctx, dynamicclient.Key{}, dynamic.Interface(dynamic.NewForConfigOrDie(cfg)))
	}
	return injection.WithConfig(ctx, cfg), nil
}
