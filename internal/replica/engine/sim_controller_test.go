// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// moment is time enough for a process to tell its listener of a change.
const moment = time.Microsecond

// controller is a process's workers and its listener. It has one key for each
// point, and checks what it is told.
type controller struct {
	p            *process
	subscription *engine.Subscription
	running      []*reconcile
	// slowWork makes reconciles outlast the drain limit.
	slowWork bool

	// promoted is what Promote and Demote add up to, and asked what Keys was given for demotions to come.
	promoted  hashrange.Set
	asked     []hashrange.Set
	demotions int
	// owed has the points whose key was refused while cached, and must be enqueued again.
	owed []bool
}

type reconcile struct {
	ctx   context.Context
	point int
}

func keyOf(point int) types.NamespacedName {
	return types.NamespacedName{Name: strconv.Itoa(point)}
}

func pointOf(key types.NamespacedName) int {
	point, _ := strconv.Atoi(key.Name)
	return point
}

func (c *controller) Promote(gained hashrange.Set) error {
	if again := gained.Intersect(c.promoted); !again.Empty() {
		c.p.w.failf("wrong promotion: %s would enqueue %v, which it has kept", c.p.name, again)
	}
	if early := gained.Minus(c.p.filled); !early.Empty() {
		c.p.w.failf("stale cache: %s is promoted for %v, which it has not read", c.p.name, early)
	}
	c.promoted = c.promoted.Union(gained)
	return nil
}

func (*controller) Workers() int { return 1 }

func (c *controller) Keys(ranges hashrange.Set) engine.KeySet {
	if evicted := ranges.Minus(c.p.held); !evicted.Empty() {
		c.p.w.failf("wrong demotion: %s has evicted %v before it noted the keys", c.p.name, evicted)
	}
	c.asked = append(c.asked, ranges)
	return func(key types.NamespacedName) bool { return ranges.Has(c.p.w.points[pointOf(key)].Hash) }
}

func (c *controller) Demote(lost engine.KeySet, last bool) {
	ranges, w := c.asked[0], c.p.w
	point := w.rng.IntN(len(w.points))
	if !c.promoted.Covers(ranges) || last != ranges.Equal(c.promoted) || lost(keyOf(point)) != ranges.Has(w.points[point].Hash) {
		w.failf("wrong demotion: %s loses %v of %v, and last is %v", c.p.name, ranges, c.promoted, last)
	}
	c.asked, c.promoted, c.demotions = c.asked[1:], c.promoted.Minus(ranges), c.demotions+1
}

func (c *controller) Enqueue(key types.NamespacedName) {
	point := pointOf(key)
	if !c.owed[point] || !c.promoted.Has(c.p.w.points[point].Hash) {
		c.p.w.failf("wrong enqueue: %s was not skipped on %s, or is not promoted there", key, c.p.name)
	}
	c.owed[point] = false
	for _, n := range c.p.notices {
		if n.point == point && n.skipped {
			c.p.queue(n)
		}
	}
}

// forgive drops what is owed outside the ranges that are cached.
func (c *controller) forgive(cached hashrange.Set) {
	for i, point := range c.p.w.points {
		c.owed[i] = c.owed[i] && cached.Has(point.Hash)
	}
}

func (c *controller) work() {
	p := c.p
	c.checkTold()
	c.reconcile()
	p.after(p.w.between(2*moment, p.w.timing.LeaseDuration/10), c.work)
}

// checkTold fails if the listener stays out of step with admission.
func (c *controller) checkTold() {
	p, w := c.p, c.p.w
	admitted := p.engine.Admitted()
	owed := func() bool {
		for i, owed := range c.owed {
			if owed && admitted.Has(w.points[i].Hash) {
				return true
			}
		}
		return false
	}
	if c.promoted.Equal(admitted) && !owed() {
		return
	}
	p.after(moment, func() {
		switch {
		case !p.awake() || !p.engine.Admitted().Equal(admitted):
		case !c.promoted.Equal(admitted):
			w.failf("not told: %s admits %v, and is promoted for %v", p.name, admitted, c.promoted)
		case owed():
			w.failf("not told: %s admits a key that it skipped, and has not enqueued it", p.name)
		}
	})
}

// reconcile tries one key, and checks the third guarantee for all that are admitted.
func (c *controller) reconcile() {
	p, w := c.p, c.p.w
	admitted := p.engine.Admitted()
	if !p.filled.Covers(admitted) {
		w.failf("stale cache: %s admits a key that it has not read", p.name)
	}
	if since := p.failingSince; !admitted.Empty() && !since.IsZero() && p.Now().Sub(since) > w.timing.RenewDeadline+moment {
		w.failf("stale cache: %s admits keys, though its cache has long been failing", p.name)
	}
	for _, r := range admitted {
		first := len(w.points) - len(w.points.In(hashrange.Range{First: r.First, Last: 1<<64 - 1}))
		for i := first; i < len(w.points) && w.points[i].Hash <= r.Last; i++ {
			if last := w.history[i]; last.owner != p && last.at > p.readAt[i] {
				w.failf("stale cache: %s admits a key that it has not read since it won it", p.name)
			}
			w.history[i] = lastOwner{owner: p, at: w.now}
		}
	}

	r := &reconcile{point: w.rng.IntN(len(w.points))}
	hash := w.points[r.point].Hash
	var ticket *engine.Ticket
	if r.ctx, ticket = c.subscription.Enter(context.Background(), keyOf(r.point), hash); ticket == nil {
		c.owed[r.point] = c.owed[r.point] || p.held.Has(hash) || p.warm.Has(hash)
		return
	}
	c.running = append(c.running, r)
	longest := drain
	if c.slowWork {
		longest = 3 * L
	}
	p.after(w.between(0, longest), func() {
		c.running = slices.DeleteFunc(c.running, func(other *reconcile) bool { return other == r })
		ticket.Leave(false)
	})
}

func (c *controller) busy() bool {
	return slices.ContainsFunc(c.running, func(r *reconcile) bool { return r.ctx.Err() == nil })
}
