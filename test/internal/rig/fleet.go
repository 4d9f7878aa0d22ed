// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/gate"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/lease"
	"github.com/knshard/knshard/test/sample/stats"
)

// Fleet is lease loops in this process, against the real server and with
// imaginary caches. It stands in where there would be too many processes.
type Fleet struct {
	// Traffic counts the requests of all its members.
	Traffic stats.Recorder

	c       *Cluster
	timing  lease.Timing
	points  balance.Points
	members []*member
}

type member struct {
	*lease.Replica
	exited chan struct{}
}

// Fleet returns an empty Fleet that divides ten objects for each of the namespaces.
func (c *Cluster) Fleet(namespaces []string, duration, renew, retry time.Duration) *Fleet {
	weights := map[uint64]int{}
	for _, name := range namespaces {
		weights[hashrange.Hash(name)] = 10
	}
	timing := lease.Timing{LeaseDuration: duration, RenewDeadline: renew, RetryPeriod: retry, DrainLimit: time.Second}
	return &Fleet{c: c, timing: timing, points: balance.NewPoints(weights)}
}

// Join adds a member, and waits until it has a bucket.
func (f *Fleet) Join() {
	t := f.c.T
	t.Helper()
	cfg := rest.CopyConfig(f.c.Config)
	cfg.QPS, cfg.Burst = 50, 100
	cfg.Wrap(f.Traffic.Wrap)
	leases := coordinationclient.NewForConfigOrDie(cfg).Leases(SystemNamespace)
	wake, caches := make(lease.Signal, 1), &imaginary{points: f.points}
	m := &member{exited: make(chan struct{}), Replica: lease.New(lease.Config{
		Component: "fleet", Namespace: SystemNamespace, Key: hashrange.Namespace, Timing: f.timing,
		Pod: "fleet-" + rand.String(16), Guards: []string{"fleet.queue.00-of-01"},
		Store: leases, Caches: caches, Listener: caches, Gate: gate.New(gate.SystemClock{}, wake.Raise),
		Clock: lease.SystemClock{}, Log: zap.NewNop().Sugar(), Wake: wake, NewSuffix: func() string { return rand.String(8) },
	})}
	ctx, cancel := context.WithCancel(t.Context())
	go m.Watch(ctx, &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		return leases.Watch(ctx, opts)
	}})
	go func() {
		defer close(m.exited)
		defer cancel()
		if err := m.Run(ctx); err != nil {
			panic(err)
		}
	}()
	f.members = append(f.members, m)
	Eventually(t, "the member has joined", func() error {
		if !m.Status().Joined {
			return errors.New("it has not")
		}
		return nil
	})
}

// LeaveOldest stops the oldest member gracefully.
func (f *Fleet) LeaveOldest() {
	f.members[0].Leave()
	<-f.members[0].exited
	f.members = f.members[1:]
}

// WaitLevel waits until every object is admitted once, and the members are level.
func (f *Fleet) WaitLevel() {
	f.c.T.Helper()
	Eventually(f.c.T, "the fleet is level", func() error {
		var loads []int
		for _, m := range f.members {
			loads = append(loads, balance.Measure("", m.Gate.Admitted(), f.points).Load)
		}
		return checkLevel(loads, f.points.Weight())
	})
}

// checkLevel wants loads that add up to total, with none above 1.15 times the mean or below 0.7 times.
func checkLevel(loads []int, total int) error {
	sum, mean := 0, float64(total)/float64(len(loads))
	for _, load := range loads {
		sum += load
	}
	if sum != total || float64(slices.Max(loads)) > 1.15*mean || float64(slices.Min(loads)) < 0.7*mean {
		return fmt.Errorf("they have %v of %d", loads, total)
	}
	return nil
}

// imaginary caches sync at once, and nobody listens to their replica.
type imaginary struct {
	points balance.Points
	held   hashrange.Set
}

func (c *imaginary) Hold(ranges hashrange.Set)                   { c.held = ranges }
func (c *imaginary) Synced() (hashrange.Set, error)              { return c.held, nil }
func (c *imaginary) Load(hashrange.Set) (balance.Points, string) { return c.points, "" }
func (c *imaginary) Survey() (balance.Points, bool)              { return c.points, true }
func (*imaginary) Fallback() bool                                { return false }
func (*imaginary) Admitted(hashrange.Set)                        {}
func (*imaginary) Lost(hashrange.Set)                            {}
func (*imaginary) Drained(time.Duration)                         {}
func (*imaginary) Fenced()                                       {}
func (*imaginary) RenewalFailed()                                {}
func (*imaginary) Filled(time.Duration)                          {}
