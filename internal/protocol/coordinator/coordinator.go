// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// exitPatience is how long a replica that has drained tries to hand over at least.
const exitPatience = 5 * time.Second

// Coordinator runs the protocol for one replica. Its methods may be called from
// any goroutine, and none waits for the server.
type Coordinator struct {
	loop  *loop
	local Local

	membership *membership
	guards     *guards
	table      *tableLease
	handover   *handover
	leveller   *leveller
	takeover   *takeover
	restart    *restart

	// view is the last that was learnt from.
	view *view
	// proven is set once the identity could admit rows. Until then its report says that it is joining.
	proven bool
	// shortage is by the last view, and remedy what this replica has announced for it.
	shortage table.Shortage
	remedy   string
	woken    atomic.Bool
	done     chan struct{}
}

// Start returns a running Coordinator for local.
func Start(cfg Config, local Local) (*Coordinator, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if t := cfg.Timing; t.validity() < t.RenewDeadline {
		cfg.Log.Warn("Shortening renew-deadline to four fifths of lease-duration, to allow for clocks that drift", "configured", t.RenewDeadline, "used", t.validity())
	}
	if t := cfg.Timing; t.period() < t.RetryPeriod {
		cfg.Log.Info("Shortening retry-period to a third of the renew deadline, to leave time for a retry", "configured", t.RetryPeriod, "used", t.period())
	}
	if cfg.Capacity == nil {
		cfg.Capacity = func(int64) memory.Capacity { return memory.Capacity{} }
	}
	cfg.Guards = slices.Sorted(slices.Values(cfg.Guards))

	l := &loop{Config: cfg}
	c := &Coordinator{loop: l, local: local, done: make(chan struct{})}
	m := newMembership(l, c.learn)
	c.membership, c.guards, c.table = m, newGuards(l, m), &tableLease{loop: l, membership: m}
	room := &room{loop: l, local: local}
	c.handover = &handover{loop: l, local: local, membership: m, guards: c.guards, table: c.table, room: room}
	c.leveller = &leveller{loop: l, local: local, membership: m, room: room}
	c.restart = &restart{loop: l, membership: m, table: c.table}
	c.takeover = &takeover{
		loop: l, membership: m, table: c.table, restart: c.restart,
		coldStart: &coldStart{loop: l, membership: m, arrivals: &c.leveller.arrivals},
	}
	l.step = c.step
	c.Wake()
	return c, nil
}

// Wake asks for a step, because Local has news. It takes no lock.
func (c *Coordinator) Wake() {
	if !c.woken.Swap(true) {
		c.loop.Clock.AfterFunc(0, func() { c.loop.do(func() { c.woken.Store(false) }) })
	}
}

// Observe takes an event from a watch on the component's Leases. The watch may
// lag, so it decides nothing about who owns a range.
func (c *Coordinator) Observe(l *coordinationv1.Lease, deleted bool) {
	c.loop.doIf(func() bool { return c.membership.observe(l, deleted) })
}

// Leave stops admission: at once, or when the others have read rows that are
// large. The Coordinator then drains, hands its rows over, and is done: at the
// latest six seconds after the drain limit, which counts from this call.
func (c *Coordinator) Leave() {
	c.loop.do(func() {
		if !c.handover.leaving() {
			c.loop.Log.Info("Leaving; draining before the handover")
			c.handover.begin(&offer{ranges: hashrange.All(), reason: "this replica is leaving", final: true})
			// One renewal then carries both the news and the call.
			c.membership.rollCall.begin()
		}
	})
}

// Stop ends the Coordinator with no handover, and cancels running reconciles.
func (c *Coordinator) Stop() {
	c.loop.do(func() { c.loop.stop(nil) })
}

// Done is closed when the Coordinator has ended.
func (c *Coordinator) Done() <-chan struct{} {
	return c.done
}

// Err is set if it ended for a fault in the set-up, and says how to mend that.
func (c *Coordinator) Err() error {
	c.loop.mu.Lock()
	defer c.loop.mu.Unlock()
	return c.loop.err
}

// learn tells each part of a new view.
func (c *Coordinator) learn(v *view) {
	m := c.membership
	was := m.identity.uid()
	ended := m.learn(v)
	if c.view == nil {
		c.restart.learn(v)
	}
	c.guards.learn(v)
	c.handover.learn(v, c.view, was, ended)
	c.leveller.learn(v)
	c.takeover.learn(v)
	c.noteShortage(v.shortage(m.staying), m.own(v))
	c.view, c.proven = v, c.proven && !ended
	if own := m.own(v); own != nil && own.report != nil && !own.report.Joining {
		c.loop.ready = true
	}
	if err := cmp.Or(v.checkTable(&c.loop.Config), m.program.check(v)); err != nil {
		c.loop.stop(err)
	}
}

// step starts whatever is due.
func (c *Coordinator) step() {
	if !c.loop.stopped {
		c.act()
	}
	if c.loop.stopped {
		c.handover.dropAll(errStopped)
		close(c.done)
		return
	}
	c.handover.assign()
	if id, report := c.membership.identity, c.report(); id.renewalDue(report) {
		id.renew(c.withLoad(report))
	}
	c.membership.reader.step()
}

func (c *Coordinator) act() {
	m, h, v := c.membership, c.handover, c.view
	// A sync or a drain may have ended, and neither needs the server.
	h.assign()
	if o := h.offer; o != nil && o.warming && !o.stalled && c.loop.reached(o.warmUntil) {
		h.close("the time for reading them ahead is up")
	}
	drained := h.offer != nil && h.offer.drain(c.loop, c.local)
	switch {
	case h.leaving() && drained && c.outOfTime():
		c.loop.Log.Warn("Exiting before the handover is confirmed; the others take any rows that are left when the bucket expires", "rows", len(h.rows()))
		c.loop.stop(nil)
	case !m.reader.current():
	case m.own(v) != nil:
		c.takePart(v)
	case !h.leaving():
		if m.program.rival(v) == nil {
			m.identity.create(c.report())
		}
	case drained && c.guards.release(v):
		c.loop.stop(nil)
	}
}

// takePart makes the writes that v calls for from a replica that has joined.
func (c *Coordinator) takePart(v *view) {
	m, h := c.membership, c.handover
	if !m.identity.releasing {
		c.guards.keep(v)
	}
	c.proven = c.proven || m.firstTable != "" && c.guards.resolved()

	if v.hasTable() && h.offer == nil && c.table.free() {
		if h.pending {
			h.offerStalled(v)
		} else if o := c.leveller.relieve(v); o != nil {
			h.begin(o)
		} else if o := c.leveller.plan(v); o != nil && c.loop.reached(h.refusedUntil) {
			h.begin(o)
		}
	}
	if h.offer != nil && h.offer.warming {
		h.warm(v)
	}
	if h.offer != nil && h.offer.drain(c.loop, c.local) && c.table.free() {
		h.give(v)
	}
	switch {
	case h.leaving():
	case v.hasTable():
		if c.takeover.tidy(v); c.table.free() && !c.restart.takeBack(v) {
			c.takeover.assign(v)
		}
	case c.table.free():
		c.table.replace(v)
	}
}

// outOfTime reports whether a leaver that has drained is to give up. It tries
// for as long as the grace period allows, unless the server is out of reach.
func (c *Coordinator) outOfTime() bool {
	l, o := c.loop, c.handover.offer
	return l.reached(o.drained.Add(exitPatience)) &&
		(l.reached(o.began.Add(l.Timing.DrainLimit+cancelGrace+exitPatience)) || l.reached(c.membership.reader.outdated))
}

func (c *Coordinator) report() *table.Report {
	m, h := c.membership, c.handover
	var offers []table.Offer
	if h.offer != nil {
		offers = h.offer.parts
	}
	period, stockPeriod := table.MillisOf(c.loop.Timing.period()), table.MillisOf(c.loop.Timing.RetryPeriod)
	if stockPeriod == period {
		stockPeriod = 0
	}
	return &table.Report{
		Revision:    table.Revision,
		PodUID:      c.loop.PodUID,
		Restarted:   len(c.restart.earlier) > 0,
		Stuck:       !c.loop.reached(c.leveller.stuckUntil) || !c.loop.reached(h.refusedUntil),
		Offers:      offers,
		Warm:        table.Spans(h.progress.Warm),
		Memory:      h.room.state,
		FirstTable:  m.firstTable,
		Epoch:       h.syncedEpoch,
		Synced:      table.Spans(h.progress.Synced),
		Controllers: m.program.digests,
		Kinds:       c.loop.Kinds,
		Whole:       c.loop.Whole,
		Period:      period,
		StockPeriod: stockPeriod,
		Paused:      c.paused(),
		RollCall:    m.rollCall.heard,
		Stale:       h.progress.Stale,
		Undecodable: h.progress.Undecodable,
		Joining:     !c.proven,
		Leaving:     h.leaving(),
		BackingOff:  !c.loop.reached(h.backOffUntil),
		Waiting:     c.guards.waiting(),
		Ordinal:     c.loop.Ordinal,
		WaitingFor:  c.guards.ordinals.announced,
		Fallback:    h.progress.Fallback,
		Filtering:   h.progress.Filtering,
	}
}

// withLoad adds the part of a report that is worked out only when it is sent.
func (c *Coordinator) withLoad(report *table.Report) *table.Report {
	h := c.handover
	ranges := h.progress.Synced
	points, largest := c.local.Load(ranges)
	measured := balance.Measure("", ranges, points)
	report.Load = slices.Concat(balance.Summarise(ranges, points), h.bequest())
	slices.SortFunc(report.Load, func(a, b table.Slice) int { return cmp.Compare(a.Start, b.Start) })
	report.Largest, report.LargestNamespace, report.Smallest = measured.Largest.Objects, largest, measured.Smallest.Objects
	report.Heaviest, report.Lightest = measured.Largest, measured.Smallest
	report.Borrowed = c.local.Borrowed()
	report.WorkNoise = c.local.Activity(nil).Noise
	return report
}
