// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/knshard/knshard/ctrlshard/internal/caches"
	"github.com/knshard/knshard/ctrlshard/internal/controllers"
	"github.com/knshard/knshard/ctrlshard/internal/relay"
	"github.com/knshard/knshard/internal/replica"
)

// NewManager is ctrl.NewManager for an operator whose replicas divide the objects among
// themselves. With options.LeaderElection off it returns a stock manager.
//
// The replicas' Leases take their names, their namespace and their timing from the options for leader
// election. They hold that election's Lease too, so a rolling update from stock managers, or back, is safe.
//
// When the context that is given to Start ends, the replica hands its share over before
// anything stops, except for the leader's runnables. The readiness check "shard" passes from
// when it has joined until then. As under stock, Start returns an error if the leader loses its lead.
func NewManager(cfg *rest.Config, options manager.Options, opts ...Option) (manager.Manager, error) {
	o, err := newOptions(opts)
	if err != nil {
		return nil, err
	}
	if !options.LeaderElection || cfg == nil {
		return manager.New(cfg, options)
	}
	if err := controllers.CheckVersion(); err != nil {
		return nil, err
	}
	m := &sharded{aborted: make(chan error, 1)}
	m.signal, m.leave = context.WithCancel(context.Background())
	var member context.Context
	member, m.member = replica.NewMember(m.signal)
	m.life, m.end = context.WithCancel(member)
	if err := m.build(cfg, options, o); err != nil {
		m.end()
		return nil, err
	}
	return m, nil
}

// sharded is a stock manager with its election off, which decides where each runnable runs.
type sharded struct {
	manager.Manager
	replica *replica.Replica
	member  *replica.Member
	program replica.Program
	caches  *caches.Caches
	relay   *relay.Relay
	leader  *leader
	roster  *roster

	// signal is done when the replica is to leave, and life when it has.
	signal, life context.Context
	leave, end   context.CancelFunc
	// aborted has the reason to stop at once.
	aborted chan error

	started, converts atomic.Bool
}

var words = replica.Words{
	ShareLists:    "ctrlshard.WithShareLists",
	OwnerKey:      "ctrlshard.ByOwner",
	NoMemoryLimit: "ctrlshard.WithoutMemoryLimit",
	FixedRanges:   "a stock manager",
}

func (m *sharded) build(cfg *rest.Config, options manager.Options, o *options) error {
	kinds, err := o.kinds(cmp.Or(options.Scheme, scheme.Scheme))
	if err != nil {
		return err
	}
	var namespace string
	m.program, namespace, err = election(cfg, options, o.limits.Drain)
	if err != nil {
		return err
	}
	logger := options.Logger
	if logger.GetSink() == nil {
		logger = log.Log
	}
	m.replica, err = replica.New(m.life, cfg, replica.Settings{
		Mode:      replica.Mode{Key: o.key, Leased: true, Named: typesOf(kinds.named), MemoryLimit: o.limits.FollowMemory(m.life)},
		Namespace: namespace, LeaseConfig: options.LeaderElectionConfig, Whole: typesOf(kinds.whole), ShareLists: typesOf(kinds.shareLists),
	}, replica.Frontend{Words: words, Log: slog.New(logr.ToSlogHandler(logger.WithName("shard"))), Metrics: exporter{}, Fatal: m.abort})
	if err != nil {
		return err
	}
	m.caches = caches.New(m.replica)
	m.relay = relay.New(m.replica.Server.Leases(namespace), m.program.Component, m.replica.Log)
	m.leader = newLeader(m.signal, m.replica, m.abort)
	m.roster = newRoster(m, o, kinds)

	options.LeaderElection = false
	m.Manager, err = manager.New(m.caches.Configure(cfg, &options), options)
	if err != nil {
		return err
	}
	return m.AddReadyzCheck("shard", m.ready)
}

func (m *sharded) abort(err error) {
	select {
	case m.aborted <- err:
	default:
	}
}

// ready does not wait where the caches may need this very pod, to convert what they read.
func (m *sharded) ready(*http.Request) error {
	if m.converts.Load() && m.signal.Err() == nil {
		return nil
	}
	return m.member.Ready()
}

// GetConverterRegistry implements manager.Manager. Only a conversion webhook has a use for it.
func (m *sharded) GetConverterRegistry() conversion.Registry {
	m.converts.Store(true)
	return m.Manager.GetConverterRegistry()
}

// Elected implements manager.Manager.
func (m *sharded) Elected() <-chan struct{} {
	return m.leader.await()
}

// Add implements manager.Manager.
func (m *sharded) Add(r manager.Runnable) error {
	return m.roster.add(r)
}

// Start implements manager.Manager.
func (m *sharded) Start(ctx context.Context) error {
	if m.started.Swap(true) {
		return errors.New("manager already started")
	}
	defer m.end()
	defer context.AfterFunc(ctx, m.leave)()
	working, err := m.roster.start(&m.program)
	if err != nil {
		return err
	}
	if err := m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return m.join(ctx, working) })); err != nil {
		return err
	}
	inner, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(m.life, stop)
	stopped := make(chan error, 1)
	go func() { stopped <- m.Manager.Start(inner) }()
	select {
	case err := <-stopped:
		return err
	case err := <-m.aborted:
		return err
	}
}

// backgroundLoans is how long a goroutine keeps what it has borrowed without reading it again.
const backgroundLoans = 30 * time.Minute

// join returns when the replica has left. The stock manager keeps the caches running until then, even if it stops for an error.
func (m *sharded) join(ctx context.Context, working []<-chan struct{}) error {
	defer context.AfterFunc(ctx, m.leave)()
	go m.replica.Run(m.life, backgroundLoans)
	for _, ready := range append(working, m.relay.Start(m.life)) {
		select {
		case <-ready:
		case <-m.life.Done():
			return nil
		}
	}
	m.program.Whole = m.caches.Whole
	m.replica.Log.Info("Sharding informers", "key", m.replica.Key, "component", m.program.Component, "sharded", m.caches.Sharded(), "whole", m.caches.Whole())
	if err := m.member.Run(m.life, m.replica, m.program); err != nil {
		// The end of a leader's term may be the error that Start returns.
		m.replica.Log.Error("Cannot run sharded", "error", err)
		return fmt.Errorf("cannot run sharded: %w", err)
	}
	return nil
}
