// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/table"
)

// leaseMode is what bucket.WithLeases puts in the context.
type leaseMode struct {
	component  string
	name       table.Component
	drainLimit time.Duration
	// signal is done when the replica is to leave. stop ends sharedmain's context.
	signal context.Context
	stop   context.CancelFunc

	// This is written by constructors, which all run before prepare.
	controllers []string

	// working is closed when the controllers start, after every informer has synced.
	working            chan struct{}
	controllersStarted func()
	// process is nil until prepare, which fake clients never reach.
	process atomic.Pointer[adapter.Process]
	// Until the replica joins, the signal stops it at once. cancelEarlyStop ends
	// that, and is false if it is too late.
	cancelEarlyStop func() bool
	// noRoom is set while the replica does not join for want of memory.
	noRoom atomic.Pointer[error]
	// coordinator is nil until the replica joins.
	coordinator atomic.Pointer[coordinator.Coordinator]
}

type leaseModeKey struct{}

func getLeaseMode(ctx context.Context) *leaseMode {
	m, _ := ctx.Value(leaseModeKey{}).(*leaseMode)
	return m
}

// WithLeases turns lease mode on. The context that it returns ends after ctx,
// once the replica has handed its rows over.
func WithLeases(ctx context.Context, component string, mode *adapter.Mode, drainLimit time.Duration) (context.Context, error) {
	name, err := table.NewComponent(component)
	if err != nil {
		return ctx, fmt.Errorf("bucket.WithLeases: %w", err)
	}
	sharded, err := adapter.WithMode(context.WithoutCancel(ctx), mode)
	if err != nil {
		return ctx, err
	}
	m := &leaseMode{component: component, name: name, drainLimit: drainLimit, signal: ctx, working: make(chan struct{})}
	m.controllersStarted = sync.OnceFunc(func() { close(m.working) })
	sharded, m.stop = context.WithCancel(context.WithValue(sharded, leaseModeKey{}, m))
	m.cancelEarlyStop = context.AfterFunc(ctx, m.stop)

	sharded = withDefaults{sharded, injection.AddReadiness(context.Background(), m.serveReadiness)}
	// With no elector at all, a controller that is not wrapped would lead on every replica.
	sharded = leaderelection.WithStatefulSetElectorBuilder(sharded, leaderelection.ComponentConfig{Component: component}, unwrappedCheck{m})
	return sharedmain.WithHADisabled(sharded), nil
}

// withDefaults has the values of defaults wherever its Context has none.
type withDefaults struct {
	context.Context
	defaults context.Context
}

func (c withDefaults) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.defaults.Value(key)
}

func (m *leaseMode) status() protocol.Status {
	if c := m.coordinator.Load(); c != nil {
		return c.Status()
	}
	return protocol.Status{}
}

// Ready says why the replica is not ready, if ctx is in lease mode.
func Ready(ctx context.Context) error {
	if m := getLeaseMode(ctx); m != nil {
		return m.ready()
	}
	return nil
}

// ready does not wait for rows. In a rolling update they come only when an old
// replica exits, and it is stopped only once this one is ready.
func (m *leaseMode) ready() error {
	if err := m.noRoom.Load(); err != nil {
		return *err
	}
	if c := m.coordinator.Load(); c == nil || !c.Ready() {
		return errors.New("this replica has not joined, or is leaving")
	}
	return nil
}

func (m *leaseMode) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := m.ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

const wrapRemedy = "pass every constructor to sharedmain through bucket.Controllers"

// unwrappedCheck is the reconciler.Bucket that knative's elector offers in lease
// mode. Wrappers ignore it, so only a controller that was left unwrapped asks it about a key.
type unwrappedCheck struct {
	mode *leaseMode
}

// Name finds such a controller as it starts, before the replica is ready. knative's elector asks too, for its log.
func (c unwrappedCheck) Name() string {
	caller, _, _, _ := runtime.Caller(1)
	if p := c.mode.process.Load(); p != nil && strings.HasPrefix(runtime.FuncForPC(caller).Name(), "knative.dev/pkg/reconciler.") {
		p.Must(errors.New("a controller that is not wrapped was about to start: " + wrapRemedy))
	}
	return "none, since knshard assigns the keys"
}

func (c unwrappedCheck) Has(key types.NamespacedName) bool {
	// Among fake clients lease mode owns everything.
	p := c.mode.process.Load()
	if p != nil {
		p.Must(fmt.Errorf("a controller that is not wrapped was about to reconcile %q: %s", key, wrapRemedy))
	}
	return p == nil
}
