// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica/engine"
	"github.com/knshard/knshard/internal/replica/metrics"
	"github.com/knshard/knshard/internal/replica/queues"
)

// Replica puts the parts together: an engine, and the informers that feed it.
type Replica struct {
	Settings
	Frontend
	Engine *engine.Engine
	// Readers has those of every informer.
	Readers   *readers.Registry
	Server    *Server
	Placement *Placement
	Informers *Informers
	// Queues are those of the controllers that it divides.
	Queues queues.Set

	// life ends with the controllers.
	life    context.Context
	notices *notices
}

// New makes no request. cfg is nil among fake clients, which serve fixed mode only.
func New(life context.Context, cfg *rest.Config, s Settings, f Frontend) (*Replica, error) {
	e, err := engine.New(engine.Config{Key: s.Key, Fixed: s.Fixed, Clock: clock.RealClock{}, Log: f.Log, Gated: f.Words.Gated})
	if err != nil {
		return nil, err
	}
	r := &Replica{
		Settings: s, Frontend: f, Engine: e, Readers: readers.NewRegistry(e.Share),
		Server: newServer(life, cfg, s, f.Log), Placement: newPlacement(s.Key), Informers: &Informers{}, life: life, notices: &notices{Frontend: f, strict: s.Strict},
	}
	// Lease mode does not start with a controller that has no Gate.
	r.Readers.Enable(s.Leased)
	e.OnShareChange(r.Readers.ShareChanged)
	return r, nil
}

// Owns reports whether obj is this replica's now.
func (r *Replica) Owns(obj metav1.Object) bool {
	return r.Engine.Owns(r.placeOf(obj).Hash)
}

func (r *Replica) placeOf(obj metav1.Object) hashrange.Place {
	if _, ok := obj.(*corev1.Namespace); ok && len(r.Engine.NamespaceKeys()) > 0 {
		return hashrange.At(hashrange.Hash(obj.GetName()))
	}
	return r.Placement.placeOf(obj)
}

// Run reports the caches' metrics until ctx is done, and ends the background's loans that go unused for idle.
func (r *Replica) Run(ctx context.Context, idle time.Duration) {
	unregister, err := metrics.ObserveCaches(r.Metrics, r.snapshot)
	if err != nil {
		r.Log.Error("Cannot report metrics", "error", err)
	}
	defer unregister()
	// The metrics need the probe's answer, also while no informer has started.
	r.Server.learn()
	r.Readers.ExpireBackground(ctx, idle)
}

func (r *Replica) snapshot() metrics.Caches {
	s := metrics.Caches{
		Key: r.Key, ByRange: r.Server.filtersByRange(), Stale: r.Engine.Stale(),
		ByResource: map[string]shardcache.Stats{}, Borrowed: map[string]table.Borrowed{}, Filtering: map[string]filtering.Mode{},
	}
	for _, i := range r.Informers.running() {
		status := i.Status()
		s.Borrowed[i.Name()] = s.Borrowed[i.Name()].Plus(status.Borrowed)
		s.ByResource[i.Name()] = s.ByResource[i.Name()].Plus(i.Stats())
		s.Filtering[i.Name()] = filtering.Worse(s.Filtering[i.Name()], status.Filtering)
	}
	return s
}
