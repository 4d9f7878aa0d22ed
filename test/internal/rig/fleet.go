// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica/engine"
	"github.com/knshard/knshard/test/sample/stats"
)

// Fleet is engines in this process, against the real server and with
// imaginary caches. It stands in where there would be too many processes.
type Fleet struct {
	// Traffic counts the requests of all its replicas.
	Traffic stats.Recorder

	c        *Cluster
	timing   protocol.Timing
	points   balance.Points
	replicas []fleetReplica
}

type fleetReplica struct {
	engine      *engine.Engine
	coordinator *coordinator.Coordinator
}

// Fleet returns an empty Fleet that divides ten objects for each of the namespaces.
func (c *Cluster) Fleet(namespaces []string, duration, renew, retry time.Duration) *Fleet {
	weights := map[uint64]int{}
	for _, name := range namespaces {
		weights[hashrange.Hash(name)] = 10
	}
	timing := protocol.Timing{LeaseDuration: duration, RenewDeadline: renew, RetryPeriod: retry, DrainLimit: time.Second}
	return &Fleet{c: c, timing: timing, points: balance.NewPoints(weights)}
}

// Join adds a replica, and waits until it has a bucket.
func (f *Fleet) Join() {
	t := f.c.T
	t.Helper()
	cfg := rest.CopyConfig(f.c.Config)
	cfg.QPS = -1
	cfg.Wrap(f.Traffic.Wrap)
	leases := coordinationclient.NewForConfigOrDie(cfg).Leases(SystemNamespace)
	e, err := engine.New(engine.Config{Key: hashrange.Namespace, Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)})
	Check(t, err)
	e.AddCache(&imaginary{points: f.points, changed: e.Refresh})
	ctx, cancel := context.WithCancel(t.Context())
	c, err := e.Join(coordinator.Config{
		Config: protocol.Config{
			Component: "fleet", Namespace: SystemNamespace, Timing: f.timing, Pod: "fleet-" + rand.String(16),
			Controllers: []string{"queue"}, Guards: []string{"fleet.queue.00-of-01"},
			Log: slog.New(slog.DiscardHandler), Recorder: silent{}, NewSuffix: func() string { return rand.String(8) },
		},
		Client: coordinator.NewClient(ctx, leases, f.timing.RenewDeadline),
		Census: func(done func(balance.Points)) { go done(f.points) },
	})
	Check(t, err)
	context.AfterFunc(ctx, c.Stop)
	go c.Watch(ctx, leases)
	go func() {
		<-c.Done()
		cancel()
	}()
	f.replicas = append(f.replicas, fleetReplica{e, c})
	Eventually(t, "the replica has joined", func() error {
		if Check(t, c.Err()); !c.Ready() {
			return errors.New("it has not")
		}
		return nil
	})
}

// LeaveOldest stops the oldest replica gracefully.
func (f *Fleet) LeaveOldest() {
	c := f.replicas[0].coordinator
	c.Leave()
	<-c.Done()
	f.replicas = f.replicas[1:]
}

// WaitLevel waits until every object is admitted once, and the replicas are level.
func (f *Fleet) WaitLevel() {
	f.c.T.Helper()
	Eventually(f.c.T, "the fleet is level", func() error {
		var loads []int
		for _, r := range f.replicas {
			loads = append(loads, balance.Measure("", r.engine.Admitted(), f.points).Load.Objects)
		}
		return checkLevel(loads, f.points.Total().Objects)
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

// imaginary is a cache that syncs at once.
type imaginary struct {
	points     balance.Points
	changed    func()
	held, warm atomic.Pointer[hashrange.Set]
}

func (c *imaginary) Hold(ranges, warm hashrange.Set) {
	c.warm.Store(&warm)
	c.held.Store(&ranges)
	go c.changed()
}

func (*imaginary) Expect(hashrange.Set) {}
func (*imaginary) Retry()               {}

func (c *imaginary) Status() shardcache.Status {
	return shardcache.Status{Active: true, Synced: *c.held.Load(), Warm: *c.warm.Load()}
}

func (c *imaginary) Counts() (counts []shardcache.Count) {
	for _, r := range *c.held.Load() {
		for _, p := range c.points.In(r) {
			counts = append(counts, shardcache.Count{Hash: p.Hash, Load: table.Load{Objects: p.Objects, Bytes: 4000 * int64(p.Objects)}})
		}
	}
	return counts
}

type silent struct{}

func (silent) Drained(time.Duration) {}
func (silent) Synced(time.Duration)  {}
func (silent) FencedPeer()           {}
func (silent) Fenced()               {}
func (silent) RenewalFailed()        {}
func (silent) Event(protocol.Event)  {}

func (*imaginary) Flush(_ context.Context, done func()) { done() }
