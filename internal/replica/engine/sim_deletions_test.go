// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// deletion is of an object at a point. It is lost unless some replica reconciles its key afterwards.
type deletion struct {
	point      int
	at         time.Duration
	reconciled bool
}

// notice is a deletion on its way through one process: first its watch, and then its work queue.
type notice struct {
	*deletion
	// heard is set once a handler has enqueued its key, and skipped while the engine keeps that key.
	heard, skipped bool
}

// These are the longest that a watch lags, and that a key is in a work queue.
const watchLag, queueTime = L / 20, L / 5

// keepDeleting deletes objects until the time given.
func (w *world) keepDeleting(until time.Duration) {
	d := &deletion{point: w.rng.IntN(len(w.points)), at: w.now}
	w.deletions = append(w.deletions, d)
	for _, p := range w.procs {
		if p.held.Union(p.warm).Has(w.points[d.point].Hash) {
			n := &notice{deletion: d}
			p.notices = append(p.notices, n)
			p.after(w.between(0, watchLag), func() { p.hear(n) })
		}
	}
	if w.now < until {
		w.after(w.between(0, L/50), func() { w.keepDeleting(until) })
	}
}

func (p *process) hear(n *notice) {
	if p.w.isDown() || !p.loaded[n.point] && slices.Contains(p.notices, n) {
		p.after(watchLag, func() { p.hear(n) })
		return
	}
	n.heard = true
	p.queue(n)
}

func (p *process) queue(n *notice) {
	n.skipped = false
	p.after(p.w.between(0, queueTime), func() {
		if !slices.Contains(p.notices, n) {
			return
		}
		_, ticket := p.subscription.Enter(context.Background(), keyOf(n.point), p.w.points[n.point].Hash)
		if ticket == nil {
			n.skipped = true
			p.owed[n.point] = true
			return
		}
		ticket.Leave(false)
		n.reconciled = true
		p.notices = slices.DeleteFunc(p.notices, func(other *notice) bool { return other == n })
	})
}

// await calls done once the notices that match now no longer do, or are gone.
func (p *process) await(ctx context.Context, least time.Duration, match func(*notice) bool, done func()) {
	awaited := slices.DeleteFunc(slices.Clone(p.notices), func(n *notice) bool { return !match(n) })
	var poll func()
	poll = func() {
		switch {
		case ctx.Err() != nil:
		case p.w.isDown() || slices.ContainsFunc(awaited, func(n *notice) bool { return match(n) && slices.Contains(p.notices, n) }):
			p.after(watchLag/5, poll)
		default:
			done()
		}
	}
	p.after(least, poll)
}

func (c *cache) Flush(ctx context.Context, done func()) {
	c.p.await(ctx, c.p.w.between(0, proofTime), func(n *notice) bool { return !n.heard }, done)
}

func (c *controller) Flush(ctx context.Context, ranges hashrange.Set, done func()) {
	c.p.await(ctx, 0, func(n *notice) bool { return n.heard && ranges.Has(c.p.w.points[n.point].Hash) }, done)
}

// lostNone fails unless every deletion from the time given has been reconciled.
func (w *world) lostNone(from time.Duration) {
	made := 0
	for _, d := range w.deletions {
		if d.at < from {
			continue
		}
		if !d.reconciled {
			w.failf("a lost deletion: that of point %d at %v", d.point, d.at)
		}
		made++
	}
	if made == 0 {
		w.failf("nothing was deleted")
	}
}

// Replicas join and stop at random, also while others do, and rows move to level the load.
func TestNoDeletionIsLostInAPlannedMove(t *testing.T) {
	forSeeds(t, *seeds/10, func(w *world) {
		w.timing = defaultTiming
		w.readTime = w.between(0, 2*time.Second)
		w.settled(3)
		w.setClimate(climate{most: w.between(0, 200*time.Millisecond), failed: w.rng.Float64() / 20})
		end := w.now + 3*time.Minute
		w.keepDeleting(end)
		var stops []time.Duration
		for pace := w.between(2*time.Second, 30*time.Second); w.now < end; w.runFor(w.between(0, pace)) {
			staying := slices.DeleteFunc(slices.Clone(w.procs), func(p *process) bool { return !p.coordinator.Ready() || p.leaving })
			// A leaver has time to find a second taker and a third, but not any number.
			if len(staying) > 1 && w.rng.IntN(6) < len(w.procs) && (len(stops) < 3 || w.now-stops[len(stops)-3] > w.timing.DrainLimit) {
				stops = append(stops, w.now)
				staying[w.rng.IntN(len(staying))].terminate()
			} else if len(w.procs) < 6 {
				w.start()
			}
		}
		w.runFor(time.Minute)
		w.lostNone(0)
	})
}

// Only the giver and its first taker have heard of the deletions since the flush.
func TestNoDeletionIsLostWhenATakerLeavesDuringTheDrain(t *testing.T) {
	forSeeds(t, 10, func(w *world) {
		p := w.withSlowReads(3)
		w.readTime = 200 * time.Millisecond
		w.keepDeleting(w.now + 20*time.Second)
		giver := p[0]
		_, ticket := giver.subscription.Enter(context.Background(), keyOf(0), giver.engine.Admitted()[0].First)
		giver.terminate()
		w.runUntil("it drains", 10*time.Second, func() bool { return giver.engine.Admitted().Empty() })
		w.runFor(time.Second)
		p[1].terminate()
		w.runFor(time.Second)
		ticket.Leave(false)
		w.runFor(time.Minute)
		w.lostNone(0)
	})
}

func TestNoDeletionIsLostOnceAnOwnerIsLate(t *testing.T) {
	forSeeds(t, 20, func(w *world) {
		procs := w.withSlowReads(2 + w.rng.IntN(3))
		procs[w.rng.IntN(len(procs))].kill()
		late := w.now + twoMissed
		w.keepDeleting(w.now + 80*time.Second)
		w.runFor(2 * time.Minute)
		w.lostNone(late)
	})
}
