// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"knative.dev/pkg/logging"

	"github.com/knshard/knshard/internal/engine"
	"github.com/knshard/knshard/internal/exclusion"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/probe"
)

// Process is the sharded part of one injected context: an engine, and the informers that feed it.
type Process struct {
	Mode   *Mode
	Engine *engine.Engine
	// Config is for the real API server. It is nil among fake clients.
	Config *rest.Config

	whole Types
	// probe and namespaces are nil among fake clients.
	probe      *probe.Probe
	namespaces *exclusion.Watcher
	names      exclusion.Names
	log        atomic.Pointer[zap.SugaredLogger]

	mu        sync.Mutex
	informers []Informer
	coverage  coverage
	// byName are primary types that are whole under the UID key.
	byName Types
}

func newProcess(ctx context.Context, cfg *rest.Config) *Process {
	p := &Process{Mode: GetMode(ctx), Config: cfg, whole: getWhole(ctx)}
	p.UseLogger(ctx)
	var err error
	p.Engine, err = engine.New(engine.Config{Key: p.Mode.Key, Fixed: p.Mode.Fixed, Fallback: p.fallback, Clock: clock.RealClock{}, Log: p.Log})
	p.Must(err)
	return p
}

type processKey struct{}

// WithProcess makes p the Process of ctx.
func WithProcess(ctx context.Context, p *Process) context.Context {
	return context.WithValue(ctx, processKey{}, p)
}

// GetProcess returns the Process, or nil if sharding is off.
func GetProcess(ctx context.Context) *Process {
	p, _ := ctx.Value(processKey{}).(*Process)
	return p
}

// Log returns the logger.
func (p *Process) Log() *zap.SugaredLogger {
	return p.log.Load()
}

// UseLogger switches to ctx's logger. sharedmain makes its own only after injection.
func (p *Process) UseLogger(ctx context.Context) {
	p.log.Store(logging.FromContext(ctx).Named("shard"))
}

// OwnConfig returns a config whose client has a rate limit of its own. Keys wait
// for what knshard asks, and the controller's limit is for its reconciles to use up.
func (p *Process) OwnConfig() *rest.Config {
	cfg := rest.CopyConfig(p.Config)
	cfg.RateLimiter, cfg.QPS, cfg.Burst = nil, 50, 100
	return cfg
}

func (p *Process) fallback() bool {
	if p.probe == nil {
		return true
	}
	filters, _ := p.probe.Filters()
	return !filters
}

// Shards reports whether informers for obj's type are sharded.
func (p *Process) Shards(obj runtime.Object, namespaced bool) bool {
	switch {
	case p.whole.Has(obj):
		return false
	case !p.Mode.Leased:
		return true
	case p.Mode.Key == hashrange.UID:
		return p.Mode.Named.Has(obj)
	default:
		return namespaced
	}
}

// HashByName makes the objects of obj's type belong where their key's hash does.
func (p *Process) HashByName(obj runtime.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byName = p.byName.With(obj)
}

// Hash returns the hash that decides who owns obj.
func (p *Process) Hash(obj metav1.Object) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byName[reflect.TypeOf(obj)] {
		return NameHash(obj.GetNamespace(), obj.GetName())
	}
	return p.Mode.Key.Hash(obj)
}

// NameHash places a key that has no sharded object under the UID key.
func NameHash(namespace, name string) uint64 {
	return hashrange.Hash(namespace + "/" + name)
}
