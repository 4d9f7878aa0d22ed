// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/gate"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/lease"
	"github.com/knshard/knshard/internal/metrics"
	"github.com/knshard/knshard/internal/shard"
	"github.com/knshard/knshard/internal/table"
)

// member is a process in lease mode. It ties the lease loop to the process's
// caches and controllers, and decides when its context ends.
type member struct {
	component  string
	name       table.Component
	drainLimit time.Duration
	stop       context.CancelFunc

	gate *gate.Gate
	wake lease.Signal
	// working is closed when the controllers start, after every informer has synced.
	working      chan struct{}
	startWorking func()
	caches       atomic.Pointer[shard.Caches]

	// These are written by constructors, which all run before Prepare.
	controllers []*leased
	unwrapped   []string

	mu      sync.Mutex
	loop    *lease.Replica // nil until it runs
	leaving bool
}

func newMember(component string, name table.Component, drainLimit time.Duration, stop context.CancelFunc) *member {
	m := &member{component: component, name: name, drainLimit: drainLimit, stop: stop, wake: make(lease.Signal, 1), working: make(chan struct{})}
	m.gate = gate.New(lease.SystemClock{}, m.Wake)
	m.startWorking = sync.OnceFunc(func() { close(m.working) })
	return m
}

func (m *member) Admits(hash uint64) bool { return m.gate.Admits(hash) }

func (m *member) Wake() { m.wake.Raise() }

// noteHandlers records the sharded informers that got a handler outside a wrapped constructor.
func (m *member) noteHandlers(caches *shard.Caches, wrapped bool) {
	for _, i := range caches.Informers() {
		if i.TakeHandlerAdded() && !wrapped {
			m.unwrapped = append(m.unwrapped, i.Name())
		}
	}
}

const wrapRemedy = "pass every constructor to sharedmain through bucket.Controllers"

func (m *member) Prepare(ctx context.Context, caches *shard.Caches) (func(context.Context), error) {
	m.caches.Store(caches)
	m.noteHandlers(caches, false)
	switch {
	case len(m.controllers) == 0:
		return nil, errors.New("bucket.WithLeases is set, but no controller is wrapped: " + wrapRemedy)
	case len(m.unwrapped) > 0:
		return nil, fmt.Errorf("an event handler for %s was added outside a wrapped constructor: %s", strings.Join(m.unwrapped, ", "), wrapRemedy)
	}

	election, err := sharedmain.GetLeaderElectionConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", leaderelection.ConfigMapName(), err)
	}
	timing := lease.Timing{
		LeaseDuration: election.LeaseDuration, RenewDeadline: election.RenewDeadline, RetryPeriod: election.RetryPeriod,
		DrainLimit: m.drainLimit,
	}
	if err := timing.Validate(); err != nil {
		return nil, fmt.Errorf("in %s, %w", leaderelection.ConfigMapName(), err)
	}

	// Renewals must not queue behind reconciles or reads.
	cfg := caches.ReadConfig()
	cfg.Timeout = 0
	watcher, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	cfg.Timeout = timing.RenewDeadline
	store, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	loop := lease.Config{
		Component: m.name,
		Namespace: system.Namespace(),
		Key:       caches.Mode.Key,
		Timing:    timing,
		Pod:       cmp.Or(system.PodName(), host, "unknown"),
		Guards:    m.stockLeases(election),
		Store:     store.Leases(system.Namespace()),
		Caches:    caches,
		Gate:      m.gate,
		Clock:     lease.SystemClock{},
		Log:       caches.Log(),
		Wake:      m.wake,
		NewSuffix: func() string { return rand.String(8) },
	}
	watchLeases := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		return watcher.Leases(loop.Namespace).Watch(ctx, opts)
	}}
	return func(ctx context.Context) { m.run(ctx, loop, watchLeases) }, nil
}

// stockLeases returns the names that stock election would use for the same
// controllers. knative keeps its function for them private.
func (m *member) stockLeases(election *leaderelection.Config) []string {
	names := sets.New[string]()
	for _, c := range m.controllers {
		prefix := m.component + "." + c.impl.Name
		prefix = cmp.Or(election.LeaseNamesPrefixMapping[prefix], prefix)
		for i := range election.Buckets {
			name := strings.ToLower(fmt.Sprintf("%s.%02d-of-%02d", prefix, i, election.Buckets))
			// Stock cannot hold a Lease that the server would refuse.
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				names.Insert(name)
			}
		}
	}
	return sets.List(names)
}

func (m *member) run(ctx context.Context, cfg lease.Config, leases cache.WatcherWithContext) {
	// A replica that took rows now would keep them from those that can work.
	select {
	case <-m.working:
	case <-ctx.Done():
		return
	}
	recorder, unregister, err := metrics.ObserveLeases(func() (held, unowned int) {
		s := m.status()
		return s.Rows, s.Unowned
	})
	if err != nil {
		cfg.Log.Errorw("Cannot report metrics", zap.Error(err))
	}
	defer unregister()
	cfg.Listener = listener{recorder, m.controllers}
	loop := lease.New(cfg)
	if !m.begin(loop) {
		return
	}

	var running wait.Group
	defer m.stop()
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Start(func() { loop.Watch(ctx, leases) })
	for _, c := range m.controllers {
		running.StartWithContext(ctx, c.announce)
	}
	if err := loop.Run(ctx); err != nil {
		cfg.Log.Fatal("Cannot run sharded: ", err)
	}
}

func (m *member) begin(loop *lease.Replica) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loop = loop
	return !m.leaving
}

func (m *member) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaving = true
	if m.loop == nil {
		m.stop()
		return
	}
	m.loop.Leave()
}

func (m *member) status() lease.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loop == nil {
		return lease.Status{}
	}
	s := m.loop.Status()
	s.Joined = s.Joined && !m.leaving
	return s
}

// serveReadiness does not wait for rows. In a rolling update they come only
// when an old replica exits, and it is stopped only once this one is ready.
func (m *member) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if !m.status().Joined {
		http.Error(w, "this replica has not joined, or is leaving", http.StatusServiceUnavailable)
	}
}

type listener struct {
	*metrics.Leases
	controllers []*leased
}

func (l listener) Admitted(ranges hashrange.Set) {
	for _, c := range l.controllers {
		c.admitted(ranges)
	}
}

func (l listener) Lost(ranges hashrange.Set) {
	for _, c := range l.controllers {
		c.lost(ranges)
	}
}
