// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/test/internal/rig"
)

// timing is that of config-leader-election.
type timing struct {
	lease, deadline, period time.Duration
}

// witness looks once a second at what the person on call would: "kubectl shard
// status --check" and every replica's metrics. Afterwards it holds each look to the journals.
type witness struct {
	t      *testing.T
	c      *rig.Cluster
	timing timing
	// keys are always due, so one that is not being reconciled is waiting.
	keys  []string
	looks []look
	stop  func()
}

// look is what was shown between two times.
type look struct {
	began, ended time.Time
	exit         int
	status       shownStatus
	text         string
	// scrapes has every process that runs. Its metrics are nil if it did not answer.
	scrapes map[*rig.Replica]*rig.Metrics
}

type shownStatus struct {
	Stock                     bool
	Unowned, Moving, HeldBack []shownGap
}

type shownGap struct {
	Cause      gaps.Cause
	Pod        string
	Namespaces []string
	Until      time.Time
}

const lookInterval = time.Second

func startWitness(t *testing.T, c *rig.Cluster, timing timing, keys []string) *witness {
	w, p := &witness{t: t, c: c, timing: timing, keys: slices.Clone(keys)}, newPlugin(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(lookInterval); ctx.Err() == nil; <-tick {
			w.looks = append(w.looks, takeLook(context.WithoutCancel(ctx), c, p))
		}
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

func takeLook(ctx context.Context, c *rig.Cluster, p plugin) look {
	l := look{began: time.Now(), scrapes: map[*rig.Replica]*rig.Metrics{}}
	var mu sync.Mutex
	var scraping sync.WaitGroup
	for _, r := range c.Live() {
		scraping.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 2*lookInterval)
			defer cancel()
			metrics, err := r.Scrape(ctx)
			mu.Lock()
			defer mu.Unlock()
			if l.scrapes[r] = nil; err == nil {
				l.scrapes[r] = &metrics
			}
		})
	}
	cmd := p.command(ctx, "status", inSystem, "--check", "--output=json", "--request-timeout=5s")
	out, _ := cmd.CombinedOutput()
	// Whatever is not JSON comes with the status 1.
	_ = json.Unmarshal(out, &l.status)
	scraping.Wait()
	l.exit, l.text, l.ended = cmd.ProcessState.ExitCode(), strings.Join(strings.Fields(string(out)), " "), time.Now()
	return l
}

// outage reports whether the API server failed to answer, or was slow to.
func (l *look) outage() bool {
	return l.exit == 1 || l.ended.Sub(l.began) > 3*lookInterval
}

// gapOf returns the gap that names key's namespace.
func (l *look) gapOf(key string) (shownGap, bool) {
	namespace, _, _ := strings.Cut(key, "/")
	for _, g := range slices.Concat(l.status.Unowned, l.status.Moving, l.status.HeldBack) {
		if slices.Contains(g.Namespaces, namespace) {
			return g, true
		}
	}
	return shownGap{}, false
}

// anyShows reports whether a replica's metrics pass the test.
func (l *look) anyShows(test func(rig.Metrics) bool) bool {
	for _, m := range l.scrapes {
		if m != nil && test(*m) {
			return true
		}
	}
	return false
}
