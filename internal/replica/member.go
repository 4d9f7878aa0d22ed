// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/replica/metrics"
)

// Member is a replica's part in lease mode, from before there is a Replica until it has left.
type Member struct {
	// signal is done when the replica is to leave. stop ends the program's context.
	signal context.Context
	stop   context.CancelFunc
	// Until the replica joins, the signal stops it at once. cancelEarlyStop ends
	// that, and is false if it is too late.
	cancelEarlyStop func() bool
	// noRoom is set while the replica does not join for want of memory.
	noRoom atomic.Pointer[error]
	// coordinator is nil until the replica joins.
	coordinator atomic.Pointer[coordinator.Coordinator]
}

// NewMember also returns the context for the program. That ends after signal, once the replica has handed its rows over.
func NewMember(signal context.Context) (context.Context, *Member) {
	ctx, stop := context.WithCancel(context.WithoutCancel(signal))
	return ctx, &Member{signal: signal, stop: stop, cancelEarlyStop: context.AfterFunc(signal, stop)}
}

// Run joins, and returns when the replica has left or ctx is done. Call it once the
// controllers have started: a replica that took rows sooner would keep them from those that can work.
func (m *Member) Run(ctx context.Context, r *Replica, p Program) error {
	r.Readers.SetLinger(2 * p.Timing.LeaseDuration)
	recorder, unregister, err := metrics.NewRecorder(r.Metrics, m.status, r.Queues.Backlog)
	if err != nil {
		r.Log.Error("Cannot report metrics", "error", err)
	}
	defer unregister()
	r.Informers.try(ctx, r.Log)
	meter := m.awaitRoom(ctx, r, p)
	if !m.cancelEarlyStop() {
		return nil
	}
	// After an error the program goes on, so that it cannot exit as if all were well before its caller has said why.
	if err := m.join(ctx, r, p, recorder, meter); err != nil {
		return err
	}
	m.stop()
	return nil
}

func (m *Member) join(ctx context.Context, r *Replica, p Program, recorder *metrics.Recorder, meter *memory.Meter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := r.Engine.Join(p.coordinatorConfig(ctx, r, recorder, meter))
	if err != nil {
		return err
	}
	m.coordinator.Store(c)
	defer context.AfterFunc(m.signal, c.Leave)()
	defer context.AfterFunc(ctx, c.Stop)()
	go c.Watch(ctx, r.Server.Leases(r.Namespace))
	<-c.Done()
	return c.Err()
}

func (m *Member) status() (s protocol.Status, started bool) {
	if c := m.coordinator.Load(); c != nil {
		return c.Status(), true
	}
	return s, false
}

// Ready says why the replica is not ready. It does not wait for rows. In a rolling update
// they come only when an old replica exits, and it is stopped only once this one is ready.
func (m *Member) Ready() error {
	if err := m.noRoom.Load(); err != nil {
		return *err
	}
	if c := m.coordinator.Load(); c == nil || !c.Ready() {
		return errors.New("this replica has not joined, or is leaving")
	}
	return nil
}

// leastCapacity is about the largest object that the API server stores.
const leastCapacity = 1 << 20

// awaitRoom returns once the replica could hold a share, or ctx is done. Until then it
// does not join and is not ready, so a rollout stops here while the old pods work on.
func (m *Member) awaitRoom(ctx context.Context, r *Replica, p Program) *memory.Meter {
	limit := r.MemoryLimit
	if limit == nil {
		return nil
	}
	_, borrowed := r.Engine.Bytes()
	meter := memory.NewMeter(limit, borrowed)
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		_, borrowed := r.Engine.Bytes()
		capacity, _ := meter.Capacity(borrowed)
		if capacity == 0 {
			return true, nil
		}
		if left := capacity - borrowed; left >= leastCapacity {
			r.Log.Info("Caching no more than fits in the memory limit; "+r.Words.NoMemoryLimit+" turns that off", "limit", limit.Bytes(), "capacity", left)
			return true, nil
		}
		err := fmt.Errorf("the memory limit of %d MiB leaves no room for a share beside what every replica holds: raise the limit, or keep fewer types whole", limit.Bytes()>>20)
		if m.noRoom.Swap(&err) == nil {
			r.Log.Error("This replica does not join and is not ready, because "+err.Error(), "whole", p.Whole(), "borrowed", r.Engine.Borrowed())
		}
		return false, nil
	})
	m.noRoom.Store(nil)
	return meter
}
