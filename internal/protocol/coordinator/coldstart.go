// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

const (
	// gatherPeriod is how long a cold start waits for one more replica.
	gatherPeriod = 3 * time.Second
	// gatherLimit is how long it waits in all.
	gatherLimit = 5 * gatherPeriod
)

// coldStart is for when no live replica has a row. It waits for replicas that
// start together, and has the first of them count the objects unless an earlier
// run has, so that none has to cache more than its share.
type coldStart struct {
	*loop
	membership *membership
	arrivals   *arrivals

	// since is when this cold start began, or zero outside one.
	since  time.Time
	census *census
}

type census struct {
	done   bool
	points balance.Points
}

func (c *coldStart) end() {
	c.since, c.census = time.Time{}, nil
}

// gathered reports whether the wait for replicas is over.
func (c *coldStart) gathered(v *view) bool {
	if c.since.IsZero() {
		c.since = c.Clock.Now()
	}
	m := c.membership
	joining := slices.ContainsFunc(v.buckets, func(b *bucket) bool { return m.staying(b) && b.report.Joining && m.rollCall.punctual(b) })
	return c.reached(c.arrivals.last.Add(gatherPeriod)) && !joining || c.reached(c.since.Add(gatherLimit))
}

// slicesPerTaker is how finely reports must divide the objects for shares to
// come out about level.
const slicesPerTaker = 3

// remembered reports whether the last owners of the free rows left reports that
// are good enough to divide them by. If the objects have changed since, the
// shares are levelled afterwards.
func remembered(v *view, free hashrange.Set, takers int) bool {
	var owners, parts int
	for _, b := range v.buckets {
		if share := v.shares[b.UID]; share != nil && b.report != nil {
			free, parts = free.Minus(share.Intersect(b.report.SyncedRanges())), parts+min(len(b.report.Load), balance.SlicesPerReport)
			if b.report.Objects() > 0 {
				owners++
			}
		}
	}
	return free.Empty() && (owners == takers || parts >= slicesPerTaker*takers)
}

// count returns the cluster's objects, or none if they need not or could not
// be counted. It is never ready while another replica is to do this.
func (c *coldStart) count(takers []balance.Member, remembered bool) (points balance.Points, ready bool) {
	// Replicas can disagree on who is first, so in the end any will do.
	if takers[0].Bucket != c.membership.identity.uid() && !c.reached(c.since.Add(gatherLimit+c.Timing.LeaseDuration)) {
		return nil, false
	}
	if len(takers) == 1 || remembered {
		return nil, true
	}
	if c.census == nil {
		started := &census{}
		c.census = started
		c.Census(func(points balance.Points) { c.do(func() { *started = census{true, points} }) })
	}
	return c.census.points, c.census.done
}
