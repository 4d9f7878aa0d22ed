// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shard

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/census"
)

const surveyTimeout = 2 * time.Minute

// survey is a count of the cluster's objects that runs beside the lease loop.
type survey struct {
	mu            sync.Mutex
	started, done bool
	points        balance.Points
}

// Survey implements lease.Caches. It hands out each count once.
func (c *Caches) Survey() (balance.Points, bool) {
	s := &c.survey
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done {
		points := s.points
		s.started, s.done, s.points = false, false, nil
		return points, true
	}
	if !s.started {
		s.started = true
		go func() {
			defer c.Mode.Leases.Wake()
			points, err := c.count()
			if err != nil {
				c.Log().Warnw("Cannot count the objects before dividing them; the first shares may be uneven", zap.Error(err))
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.done, s.points = true, points
		}()
	}
	return nil, false
}

func (c *Caches) count() (balance.Points, error) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	client, err := metadata.NewForConfig(c.ReadConfig())
	if err != nil {
		return nil, err
	}
	weights := map[uint64]int{}
	for _, i := range c.running() {
		s := i.Source
		resource := client.Resource(s.Resource).Namespace(s.Namespace)
		if err := census.Each(ctx, resource, s.LabelSelector, func(obj metav1.Object) { weights[c.Mode.Key.Hash(obj)]++ }); err != nil {
			return nil, err
		}
	}
	return balance.NewPoints(weights), nil
}
