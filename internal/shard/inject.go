// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shard

import (
	"context"
	"os"
	"sync/atomic"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/metrics"
	"github.com/knshard/knshard/internal/probe"
)

func init() {
	// Client injectors run before any factory's, and are given the rest.Config.
	injection.Default.RegisterClient(withCaches)
	// Only this kind of injector may return no informer, as it must with sharding off.
	injection.Default.RegisterFilteredInformers(withStarter)
}

func withCaches(ctx context.Context, cfg *rest.Config) context.Context {
	if ModeFrom(ctx) == nil {
		return ctx
	}
	c := newCaches(ctx, cfg)
	// Fixed mode can run without a system namespace, if it has no election either.
	namespace := os.Getenv(system.NamespaceEnvKey)
	c.probe = probe.New(coordinationclient.NewForConfigOrDie(c.ReadConfig()).Leases(namespace))
	if c.Mode.Leases == nil {
		ctx = withElectionPerSelector(ctx, c, namespace)
	}
	return c.Attach(ctx)
}

// WithFakeCaches is withCaches for fake clients. They serve fixed mode only:
// lease mode needs a server, so under them it holds and admits everything.
func WithFakeCaches(ctx context.Context) context.Context {
	if m := ModeFrom(ctx); m == nil || m.Leases != nil || CachesFrom(ctx) != nil {
		return ctx
	}
	return newCaches(ctx, nil).Attach(ctx)
}

// ReadConfig returns a config with a rate limit of its own. Keys are paused
// while a range is read, and the controller's limit is for its reconciles to use up.
func (c *Caches) ReadConfig() *rest.Config {
	cfg := rest.CopyConfig(c.Config)
	cfg.RateLimiter, cfg.QPS, cfg.Burst = nil, 50, 100
	return cfg
}

func withStarter(ctx context.Context) (context.Context, []controller.Informer) {
	c := CachesFrom(ctx)
	if c == nil {
		return ctx, nil
	}
	s := &starter{caches: c}
	s.start = func(stop context.Context) { s.run(ctx, stop) }
	return ctx, []controller.Informer{s}
}

// starter poses as an informer, because sharedmain runs those after the
// constructors and holds the controllers back until all have synced.
type starter struct {
	caches *Caches
	start  func(stop context.Context)
	passed atomic.Bool
}

func (s *starter) Run(stop <-chan struct{}) {
	s.start(wait.ContextForChannel(stop))
}

func (s *starter) HasSynced() bool {
	return s.passed.Load()
}

func (s *starter) run(injected, stop context.Context) {
	c := s.caches
	lease := func(context.Context) {}
	err := c.check()
	if err == nil && c.Mode.Leases != nil {
		lease, err = c.Mode.Leases.Prepare(injected, c)
	}
	if err != nil {
		c.Log().Fatal("Cannot start sharded: ", err)
	}
	unregister, err := metrics.ObserveCaches(c.snapshot)
	if err != nil {
		c.Log().Errorw("Cannot report metrics", zap.Error(err))
	}
	defer unregister()
	s.passed.Store(true)

	var running wait.Group
	defer running.Wait()
	running.StartWithContext(stop, lease)
	c.probe.Run(stop, c.Log())
}
