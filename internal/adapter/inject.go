// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/probe"
	"github.com/knshard/knshard/internal/replica/metrics"
)

func init() {
	// Client injectors run before any factory's, and are given the rest.Config.
	injection.Default.RegisterClient(withProcess)
	injection.Default.RegisterFilteredInformers(withFollowingClients)
	injection.Fake.RegisterClient(func(ctx context.Context, _ *rest.Config) context.Context {
		if m := GetMode(ctx); m != nil {
			m.fake.Store(true)
		}
		return ctx
	})
	RegisterService(prepareProcess)
}

func withProcess(ctx context.Context, cfg *rest.Config) context.Context {
	if GetMode(ctx) == nil {
		return ctx
	}
	p := newProcess(ctx, cfg)
	// Fixed mode can run without a system namespace, if it has no election either.
	namespace := os.Getenv(system.NamespaceEnvKey)
	p.probe = probe.New(coordinationclient.NewForConfigOrDie(p.OwnConfig()).Leases(namespace))
	p.namespaces = exclusion.NewWatcher(&p.names, metadata.NewForConfigOrDie(p.OwnConfig()).Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
	if kube, ok := kubeclient.Get(ctx).(Clientset); ok {
		p.Intercept(kube)
	}
	if !p.Mode.Leased {
		ctx = withElectionPerSelector(ctx, p, namespace)
	}
	return WithProcess(ctx, p)
}

// WithFakeProcess gives ctx a Process for fake clients. They serve fixed mode
// only: lease mode needs a server, so under them it holds and admits everything.
func WithFakeProcess(ctx context.Context) context.Context {
	if m := GetMode(ctx); m == nil || m.Leased || GetProcess(ctx) != nil {
		return ctx
	}
	return WithProcess(ctx, newProcess(ctx, nil))
}

// A Service is called with the injected context after the constructors have
// run. It checks the set-up, and returns what is to run until the process ends.
type Service func(injected context.Context, p *Process) (run func(context.Context), err error)

// RegisterService has every Process run s. No controller starts until s has returned.
func RegisterService(s Service) {
	// Only this kind of injector may return no informer, as it must with sharding off.
	injection.Default.RegisterFilteredInformers(func(ctx context.Context) (context.Context, []controller.Informer) {
		if GetProcess(ctx) == nil {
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
	p := GetProcess(s.injected)
	run, err := s.service(s.injected, p)
	p.Must(err)
	s.prepared.Store(true)
	run(wait.ContextForChannel(stop))
}

func (s *serviceInformer) HasSynced() bool {
	return s.prepared.Load()
}

// prepareProcess is the Service of both modes: the probe, the watch of
// Namespaces, the caches' metrics, and the end of the background's loans.
func prepareProcess(injected context.Context, p *Process) (func(context.Context), error) {
	return func(ctx context.Context) {
		unregister, err := metrics.ObserveCaches(p.snapshot)
		if err != nil {
			p.Log().Error("Cannot report metrics", "error", err)
		}
		defer unregister()
		p.startLearning()
		// knative's tracker, too, forgets what has not been asked for in that time.
		p.Readers.ExpireBackground(ctx, controller.GetTrackerLease(injected))
	}, p.check()
}
