// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"knative.dev/pkg/logging"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/cache/probe"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/replica/engine"
)

// Process is the sharded part of one injected context: an engine, and the informers that feed it.
type Process struct {
	Mode   *Mode
	Engine *engine.Engine
	// Readers has those of every informer.
	Readers *readers.Registry
	// Config is for the real API server. It is nil among fake clients.
	Config *rest.Config

	settings
	// life ends with the controllers.
	life  context.Context
	pages paging.Budget
	// probe and namespaces are nil among fake clients.
	probe      *probe.Probe
	namespaces *exclusion.Watcher
	names      exclusion.Names
	log        atomic.Pointer[slog.Logger]
	zap        atomic.Pointer[zap.SugaredLogger]
	learning   sync.Once
	// kinds is written under mu, and read without it.
	kinds atomic.Pointer[ownership.Kinds]
	// said has the topics of the messages that are logged only once.
	said sync.Map

	mu        sync.Mutex
	informers []Informer
	coverage  coverage
	slots     map[any]slot
	wrapping  wrapping
	// known are the types of the clientsets that have a sharded factory, and those given to HashByName.
	known map[reflect.Type]ownership.Kind
}

func newProcess(ctx context.Context, cfg *rest.Config) *Process {
	p := &Process{Mode: GetMode(ctx), Config: cfg, settings: getSettings(ctx), known: map[reflect.Type]ownership.Kind{}}
	p.life = ctx
	p.slots = map[any]slot{}
	p.pages.Free = p.Mode.MemoryLimit.MakeRoom
	p.coverage = newCoverage(p.Mode)
	p.kinds.Store(&ownership.Kinds{})
	p.UseLogger(ctx)
	var err error
	p.Engine, err = engine.New(engine.Config{Key: p.Mode.Key, Fixed: p.Mode.Fixed, Fallback: p.fallback, Clock: clock.RealClock{}, Log: p.Log})
	p.Must(err)
	p.Readers = readers.NewRegistry(p.Engine.Share)
	// Lease mode does not start with a controller that is not wrapped.
	p.Readers.Enable(p.Mode.Leased)
	p.Engine.OnShareChange(p.Readers.ShareChanged)
	p.Mode.process.Store(p)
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
func (p *Process) Log() *slog.Logger {
	return p.log.Load()
}

// UseLogger switches to ctx's logger. sharedmain makes its own only after injection.
func (p *Process) UseLogger(ctx context.Context) {
	p.zap.Store(logging.FromContext(ctx).Named("shard"))
	p.log.Store(slog.New(logr.ToSlogHandler(zapr.NewLogger(p.zap.Load().Desugar()))))
}

// OwnConfig returns a config whose client has a rate limit of its own. Keys wait
// for what knshard asks, and the controller's limit is for its reconciles to use up.
func (p *Process) OwnConfig() *rest.Config {
	cfg := rest.CopyConfig(p.Config)
	cfg.RateLimiter, cfg.QPS, cfg.Burst = nil, 50, 100
	cfg.Wrap(paging.Bound)
	return cfg
}

func (p *Process) fallback() bool {
	if p.probe == nil || !p.Mode.Key.Selectable() {
		return true
	}
	filters, _ := p.probe.Filters()
	return !filters
}

// startLearning starts what informers need to narrow their requests, unless it runs already:
// the probe, and the watch of Namespaces. A constructor may run an informer before sharedmain runs anything.
func (p *Process) startLearning() {
	p.learning.Do(func() {
		if p.probe != nil && p.Mode.Key.Selectable() {
			go p.namespaces.Run(p.life, p.Log())
			go p.probe.Run(p.life, p.Log())
		}
	})
}

// firstTime reports whether topic is new, for a message that is to be logged once.
func (p *Process) firstTime(topic string) bool {
	_, said := p.said.LoadOrStore(topic, true)
	return !said
}
