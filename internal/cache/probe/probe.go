// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package probe finds out whether the API server honours shard selectors.
//
// A server without the feature ignores a selector in silence, and one with it
// echoes the selector in a list's shardInfo. So the probe makes an empty list
// of Leases: at start, when an informer doubts the answer, and every minute
// while the answer is no.
//
// The answer only saves traffic. Informers filter what they receive either way,
// so a wrong or late answer never changes a cache.
package probe

import (
	"context"
	"log/slog"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

const (
	requestTimeout = 5 * time.Second
	// minInterval bounds the rate of probes, whatever prompts them.
	minInterval      = 2 * time.Second
	fallbackInterval = time.Minute
)

// Lister lists the Leases of one namespace. Lists of custom resources never
// carry shardInfo, and Leases are a built-in type that controllers may read.
type Lister interface {
	List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error)
}

// Probe keeps track of the server's support.
type Probe struct {
	leases Lister
	doubt  wake.Signal
	tried  chan struct{}

	mu       sync.Mutex
	known    bool
	fallback bool
	changed  chan struct{}
}

// New returns a Probe that asks through leases once it runs. Until it has an
// answer it assumes support: a server without it ignores the selector.
func New(leases Lister) *Probe {
	return &Probe{
		leases:  leases,
		doubt:   wake.New(),
		tried:   make(chan struct{}),
		changed: make(chan struct{}),
	}
}

// Tried is closed after the first attempt, whether or not that got an answer.
func (p *Probe) Tried() <-chan struct{} {
	return p.tried
}

// Filters reports whether selectors are worth sending. The channel is closed
// when that changes.
func (p *Probe) Filters() (bool, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.fallback, p.changed
}

// Doubt asks for another probe, because the server may have changed. It does not block.
func (p *Probe) Doubt() {
	p.doubt.Raise()
}

// Run probes until ctx is done.
func (p *Probe) Run(ctx context.Context, log *slog.Logger) {
	err := p.attempt(ctx, log, nil)
	close(p.tried)
	for pause := minInterval; ; err = p.attempt(ctx, log, err) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if err != nil {
			pause = min(2*pause, fallbackInterval)
			continue
		}
		pause = minInterval

		var again <-chan time.Time
		if filters, _ := p.Filters(); !filters {
			again = time.After(fallbackInterval)
		}
		select {
		case <-again:
		case <-p.doubt:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Probe) attempt(ctx context.Context, log *slog.Logger, previous error) error {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := p.leases.List(request, metav1.ListOptions{
		FieldSelector: "metadata.name=knshard-probe",
		ShardSelector: hashrange.Selector{Key: hashrange.UID, Ranges: hashrange.All()}.String(),
	})
	if err != nil && !apierrors.IsBadRequest(err) {
		if previous == nil && ctx.Err() == nil {
			log.Warn("Cannot list Leases to learn whether the API server filters by shard; retrying, and filtering in the client meanwhile",
				"error", err)
		}
		return err
	}

	fallback := err != nil || list.ShardInfo == nil
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.known && p.fallback == fallback:
	case fallback:
		log.Info("Filtering by namespace where the shard key allows, and otherwise in the client: the API server does not honour shard selectors; its feature gate is ShardedListAndWatch")
	default:
		log.Info("Filtering on the server: the API server honours shard selectors")
	}
	if p.fallback != fallback {
		close(p.changed)
		p.changed = make(chan struct{})
	}
	p.known = true
	p.fallback = fallback
	return nil
}
