// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package coordinator drives a protocol.Machine: it has the clock, the lock and the requests.
//
// Nothing here blocks. A reply, a timer or a watch event takes the one lock, runs a step, and
// starts what that asks for. The simulation runs this code too, with a Clock and a Client of its own.
package coordinator

import (
	"context"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/balance"
)

// Coordinator runs the protocol for one replica. Its methods may be called from any goroutine.
type Coordinator struct {
	cfg   Config
	local Local
	woken atomic.Bool
	done  chan struct{}

	mu      sync.Mutex
	machine *protocol.Machine
	// last is the Output of the last step.
	last  protocol.Output
	timer clock.Timer
	// endFlush and endWatch end those that are under way.
	endFlush, endWatch context.CancelFunc
}

// Start returns a running Coordinator for local.
func Start(cfg Config, local Local) (*Coordinator, error) {
	machine, err := protocol.New(cfg.Config, local)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{cfg: cfg, local: local, machine: machine, done: make(chan struct{}), endFlush: func() {}, endWatch: func() {}}
	c.Wake()
	return c, nil
}

// Wake asks for a step, because Local has news. It takes no lock.
func (c *Coordinator) Wake() {
	if !c.woken.Swap(true) {
		c.cfg.Clock.AfterFunc(0, func() {
			c.woken.Store(false)
			c.tick()
		})
	}
}

// Observe takes an event from a watch on the Leases that Selector selects.
func (c *Coordinator) Observe(l *coordinationv1.Lease, deleted bool) {
	c.mu.Lock()
	news := c.machine.Observe(c.cfg.Clock.Now(), l, deleted)
	c.mu.Unlock()
	if news {
		c.tick()
	}
}

// Selector returns the labels of the Leases that are to be watched now.
func (c *Coordinator) Selector() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last.Selector
}

// Leave hands the rows over, and then ends the Coordinator.
func (c *Coordinator) Leave() {
	c.step(protocol.Leave{})
}

// Stop ends the Coordinator with no handover, and cancels running reconciles.
func (c *Coordinator) Stop() {
	c.step(protocol.Stop{})
}

// Done is closed when the Coordinator has ended.
func (c *Coordinator) Done() <-chan struct{} {
	return c.done
}

// Err is set if it ended for a fault in the set-up, and says how to mend that.
func (c *Coordinator) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last.Err
}

// Ready is true from when others can first give the replica rows until it starts to leave.
func (c *Coordinator) Ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Ready()
}

// Status returns the replica's state.
func (c *Coordinator) Status() protocol.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Status(c.cfg.Clock.Now())
}

func (c *Coordinator) tick() {
	c.step(protocol.Tick{})
}

func (c *Coordinator) step(in protocol.Input) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	for !c.last.Done {
		now := c.cfg.Clock.Now()
		out := c.machine.Step(now, in)
		c.carryOut(out)
		c.last = out
		if out.Wake.After(now) {
			c.timer = c.cfg.Clock.AfterFunc(out.Wake.Sub(now), c.tick)
			return
		}
		in = protocol.Tick{}
	}
}

func (c *Coordinator) carryOut(out protocol.Output) {
	if !out.Gained.Empty() {
		c.local.Inherit(out.Gained, out.Inherited)
	}
	c.local.Assign(out.Assignment)
	if !out.Cancel.Empty() {
		c.local.Cancel(out.Cancel, protocol.ErrDrainLimit)
	}
	if out.Flush.Number != c.last.Flush.Number {
		c.flush(out.Flush)
	}
	if out.Done {
		close(c.done)
		return
	}
	if out.Selector != c.last.Selector {
		c.endWatch()
	}
	if out.Census {
		c.cfg.Census(func(points balance.Points) { c.step(protocol.Counted{Points: points}) })
	}
	for _, r := range out.Requests {
		c.cfg.Client(r, func(reply protocol.Reply) { c.step(reply) })
	}
}

func (c *Coordinator) flush(f protocol.Flush) {
	c.endFlush()
	if f.Number == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.endFlush = cancel
	// The replica may be done at once, while the lock is held.
	c.local.Flush(ctx, f.Ranges, func() {
		c.cfg.Clock.AfterFunc(0, func() { c.step(protocol.Flushed{Number: f.Number}) })
	})
}
