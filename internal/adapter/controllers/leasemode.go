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
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica"
)

// leaseMode is what bucket.WithLeases puts in the context.
type leaseMode struct {
	component  string
	name       table.Component
	drainLimit time.Duration
	member     *replica.Member

	// This is written by constructors, which all run before prepare.
	controllers []string
	// namespaceKeys are those of them whose keys are Namespaces.
	namespaceKeys []string

	// working is closed when the controllers start, after every informer has synced.
	working            chan struct{}
	controllersStarted func()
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
	sharded, err := adapter.WithMode(ctx, mode)
	if err != nil {
		return ctx, err
	}
	sharded, member := replica.NewMember(sharded)
	m := &leaseMode{component: component, name: name, drainLimit: drainLimit, member: member, working: make(chan struct{})}
	m.controllersStarted = sync.OnceFunc(func() { close(m.working) })
	sharded = context.WithValue(sharded, leaseModeKey{}, m)

	sharded = withDefaults{sharded, injection.AddReadiness(context.Background(), m.serveReadiness)}
	// With no elector at all, a controller that is not wrapped would lead on every replica.
	sharded = leaderelection.WithStatefulSetElectorBuilder(sharded, leaderelection.ComponentConfig{Component: component}, unwrappedCheck{mode})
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

// Ready says why the replica is not ready, if ctx is in lease mode.
func Ready(ctx context.Context) error {
	if m := getLeaseMode(ctx); m != nil {
		return m.member.Ready()
	}
	return nil
}

func (m *leaseMode) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := m.member.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

const wrapRemedy = "pass every constructor to sharedmain through bucket.Controllers"

// unwrappedCheck is the reconciler.Bucket that knative's elector offers in lease
// mode. Wrappers ignore it, so only a controller that was left unwrapped asks it about a key.
type unwrappedCheck struct {
	mode *adapter.Mode
}

// Name finds such a controller as it starts, before the replica is ready. knative's elector asks too, for its log.
func (c unwrappedCheck) Name() string {
	caller, _, _, _ := runtime.Caller(1)
	if p := c.mode.Parts(); p != nil && strings.HasPrefix(runtime.FuncForPC(caller).Name(), "knative.dev/pkg/reconciler.") {
		p.Logger.Must(errors.New("a controller that is not wrapped was about to start: " + wrapRemedy))
	}
	return "none, since knshard assigns the keys"
}

func (c unwrappedCheck) Has(key types.NamespacedName) bool {
	// Among fake clients lease mode owns everything.
	p := c.mode.Parts()
	if p != nil {
		p.Logger.Must(fmt.Errorf("a controller that is not wrapped was about to reconcile %q: %s", key, wrapRemedy))
	}
	return p == nil
}
