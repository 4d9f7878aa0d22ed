// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/cache/probe"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/serverclock"
)

// Server is the API server, and what informers need to know of it to narrow their requests.
type Server struct {
	// Config is nil among fake clients.
	Config *rest.Config
	// leaseConfig is the Settings'.
	leaseConfig *rest.Config

	pages paging.Budget
	// clock follows the replies about Leases.
	clock serverclock.Clock
	// probe and namespaces are nil among fake clients, and under a key that no selector has.
	probe      *probe.Probe
	namespaces *exclusion.Watcher
	names      exclusion.Names
	// learn starts those two, unless they run already. An informer may start before the Replica runs.
	learn func()
}

func newServer(life context.Context, cfg *rest.Config, settings Settings, log *slog.Logger) *Server {
	s := &Server{Config: cfg, leaseConfig: settings.LeaseConfig, learn: func() {}}
	s.pages.Free = settings.MemoryLimit.MakeRoom
	if cfg == nil || !settings.Key.Selectable() {
		return s
	}
	s.probe = probe.New(coordinationclient.NewForConfigOrDie(s.OwnConfig()).Leases(settings.Namespace))
	s.namespaces = exclusion.NewWatcher(&s.names, metadata.NewForConfigOrDie(s.OwnConfig()).Resource(corev1.SchemeGroupVersion.WithResource("namespaces")))
	s.learn = sync.OnceFunc(func() {
		go s.namespaces.Run(life, log)
		go s.probe.Run(life, log)
	})
	return s
}

// OwnConfig returns a config whose client has a rate limit of its own. Keys wait
// for what knshard asks, and the controller's limit is for its reconciles to use up.
func (s *Server) OwnConfig() *rest.Config {
	cfg := rest.CopyConfig(s.Config)
	cfg.RateLimiter = nil
	cfg.QPS = 50
	cfg.Burst = 100
	cfg.Wrap(paging.Bound)
	cfg.Wrap(exclusion.Compact)
	return cfg
}

// ReadConfig is OwnConfig with no rate limit, for informers' reads and watches. Those bound their requests in flight, and back off.
func (s *Server) ReadConfig() *rest.Config {
	cfg := s.OwnConfig()
	cfg.QPS = -1
	return cfg
}

// Leases returns a client with no rate limit, whose requests each bring their timeout.
func (s *Server) Leases(namespace string) coordinationclient.LeaseInterface {
	cfg := rest.CopyConfig(cmp.Or(s.leaseConfig, s.Config))
	cfg.RateLimiter = nil
	cfg.QPS = -1
	cfg.Timeout = 0
	cfg.Wrap(s.clock.Wrap)
	return coordinationclient.NewForConfigOrDie(cfg).Leases(namespace)
}

func (s *Server) filtersByRange() bool {
	if s.probe == nil {
		return false
	}
	filters, _ := s.probe.Filters()
	return filters
}

// narrow lets an informer ask for less than everything.
func (s *Server) narrow(cfg *shardcache.Config, source Source) {
	if s.probe == nil {
		return
	}
	cfg.Support = s.probe
	if source.Namespaced && cfg.Key == hashrange.Namespace {
		cfg.Names = &s.names
		// A source that is tied to one namespace has no use for the names of others.
		if source.Namespace == "" {
			cfg.WantNames = s.namespaces.Want
		} else {
			s.names.Note(source.Namespace)
		}
	}
}
