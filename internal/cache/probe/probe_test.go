// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package probe

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type server struct {
	down, gate atomic.Bool
	requests   atomic.Int64
}

func (s *server) List(_ context.Context, opts metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	s.requests.Add(1)
	if s.down.Load() {
		return nil, errors.New("connection refused")
	}
	list := &coordinationv1.LeaseList{}
	if s.gate.Load() {
		list.ShardInfo = &metav1.ShardInfo{Selector: opts.ShardSelector}
	}
	return list, nil
}

func TestProbeFollowsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		s := &server{}
		s.down.Store(true)
		p := New(s)
		go p.Run(t.Context(), slog.New(logr.ToSlogHandler(zapr.NewLogger(zap.New(core)))))
		after := func(d time.Duration, step string, want bool) {
			t.Helper()
			time.Sleep(d)
			if got, _ := p.Filters(); got != want {
				t.Fatalf("%s: Filters() = %v, want %v", step, got, want)
			}
		}

		<-p.Tried()
		after(time.Minute, "no answer yet", true)
		_, changed := p.Filters()
		s.down.Store(false)
		after(5*time.Minute, "gate off", false)
		<-changed
		s.gate.Store(true)
		after(2*time.Minute, "gate on, noticed unprompted", true)

		before := s.requests.Load()
		s.gate.Store(false)
		after(time.Hour, "gate off, and no stray object yet", true)
		for range 1000 {
			p.Doubt()
		}
		after(3*minInterval, "strays arrived", false)
		if n := s.requests.Load() - before; n > 2 {
			t.Errorf("1000 doubts made %d requests, want at most 2", n)
		}

		var got []string
		for _, entry := range logs.All() {
			got = append(got, entry.Message[:18])
		}
		want := []string{"Cannot list Leases", "Filtering by names", "Filtering on the s", "Filtering by names"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("log lines (-want +got):\n%s", diff)
		}
	})
}
