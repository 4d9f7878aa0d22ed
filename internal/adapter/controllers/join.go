// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/metrics"
)

// censusTimeout bounds how long a cold start's keys wait for even shares.
const censusTimeout = 2 * time.Minute

func init() {
	adapter.RegisterService(prepare)
}

// prepare is the Service of lease mode.
func prepare(injected context.Context, p *adapter.Process) (func(context.Context), error) {
	m := getLeaseMode(injected)
	if m == nil {
		return func(context.Context) {}, nil
	}
	m.process.Store(p)
	if len(m.controllers) == 0 {
		return nil, errors.New("bucket.WithLeases is set, but no controller is wrapped: " + wrapRemedy)
	}
	election, err := sharedmain.GetLeaderElectionConfig(injected)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", leaderelection.ConfigMapName(), err)
	}
	host, _ := os.Hostname()
	cfg := coordinator.Config{
		Component: m.name,
		Namespace: system.Namespace(),
		Timing: protocol.Timing{
			LeaseDuration: election.LeaseDuration, RenewDeadline: election.RenewDeadline, RetryPeriod: election.RetryPeriod,
			DrainLimit: m.drainLimit,
		},
		Pod:         cmp.Or(system.PodName(), host, "unknown"),
		Controllers: m.controllers,
		Guards:      m.guards(election),
		Ordinal:     os.Getenv(adapter.OrdinalEnv),
		Buckets:     int(election.Buckets),
		Log:         p.Log(),
		NewSuffix:   func() string { return rand.String(8) },
	}
	cfg.PodUID = podUID(cfg.Pod, cfg.Log)
	if p.Mode.Key != hashrange.Namespace {
		cfg.Kinds = p.Kinds()
	}
	if err := cfg.Timing.Validate(); err != nil {
		return nil, fmt.Errorf("in %s, %w", leaderelection.ConfigMapName(), err)
	}
	p.Readers.SetLinger(2 * election.LeaseDuration)
	return func(ctx context.Context) {
		// A replica that took rows sooner would keep them from those that can work.
		select {
		case <-m.working:
		case <-ctx.Done():
			return
		}
		tryInformers(ctx, p)
		if p.Mode.MemoryLimit != nil {
			cfg.Capacity = m.awaitRoom(ctx, p).Capacity
		}
		if m.cancelEarlyStop() {
			p.Must(m.run(ctx, p, cfg))
			m.stop()
		}
	}, nil
}

// podUID returns POD_UID, unless that is plainly the same for the next pod of this name.
func podUID(pod string, log *slog.Logger) types.UID {
	uid := strings.TrimSpace(os.Getenv("POD_UID"))
	if uid != "" && (uid == pod || len(validation.IsDNS1123Label(strings.ToLower(uid))) > 0) {
		log.Warn("Ignoring POD_UID, which is not a pod's UID: set it from the field metadata.uid. A restart will wait for one lease duration",
			"value", fmt.Sprintf("%.80s", uid))
		return ""
	}
	return types.UID(uid)
}

// guards returns the names that stock election would use for the same
// controllers. knative keeps its function for them private.
func (m *leaseMode) guards(election *leaderelection.Config) []string {
	names := sets.New[string]()
	for _, queue := range m.controllers {
		prefix := m.component + "." + queue
		prefix = cmp.Or(election.LeaseNamesPrefixMapping[prefix], prefix)
		for i := range election.Buckets {
			name := strings.ToLower(fmt.Sprintf("%s.%02d-of-%02d", prefix, i, election.Buckets))
			// Stock cannot hold a Lease that the server would refuse.
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				names.Insert(name)
			}
		}
	}
	return sets.List(names)
}

// tryInformers returns once every informer has shown that it can list and watch,
// or ctx is done. With no rows they have read little or nothing, so having
// synced does not show that.
func tryInformers(ctx context.Context, p *adapter.Process) {
	var trials wait.Group
	defer trials.Wait()
	for _, i := range p.Running() {
		trials.Start(func() {
			backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 30 * time.Second, Steps: math.MaxInt32}
			_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
				err := i.Try(ctx)
				if err != nil && ctx.Err() == nil {
					p.Log().Error("An informer cannot list and watch, so this replica does not join and is not ready; retrying", "error", err)
				}
				return err == nil, nil
			})
		})
	}
}

// run joins, and returns when the replica has left or ctx is done.
func (m *leaseMode) run(ctx context.Context, p *adapter.Process, cfg coordinator.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Each client has a rate limit of its own, and each request its own timeout.
	leases := func() coordinationclient.LeaseInterface {
		rest := p.OwnConfig()
		rest.Timeout = 0
		return coordinationclient.NewForConfigOrDie(rest).Leases(cfg.Namespace)
	}
	cfg.Renewals = coordinator.NewClient(ctx, leases(), cfg.Timing.RenewDeadline)
	cfg.Chores = coordinator.NewClient(ctx, leases(), cfg.Timing.RenewDeadline)
	cfg.Census = func(done func(balance.Points)) { go func() { done(takeCensus(ctx, p)) }() }

	recorder, unregister, err := metrics.NewRecorder(m.status)
	if err != nil {
		cfg.Log.Error("Cannot report metrics", "error", err)
	}
	defer unregister()
	cfg.Recorder = struct {
		*metrics.Recorder
		events
	}{recorder, newEvents(ctx, p, &cfg)}
	cfg.Whole = p.Whole()

	c, err := p.Engine.Join(cfg)
	if err != nil {
		return err
	}
	m.coordinator.Store(c)
	defer context.AfterFunc(m.signal, c.Leave)()
	defer context.AfterFunc(ctx, c.Stop)()
	go c.Watch(ctx, leases())
	<-c.Done()
	return c.Err()
}

func takeCensus(ctx context.Context, p *adapter.Process) balance.Points {
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	points, err := p.Census(ctx)
	if err != nil {
		p.Log().Warn("Cannot count the objects; shares may be uneven at first, and estimates of what waits for memory too low", "error", err)
	}
	return points
}
