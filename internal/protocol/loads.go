// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file reads the replicas' loads out of a view.

// room returns how many more bytes b would take on.
func (b *bucket) room() int64 {
	if b.report.Memory.Capacity == 0 {
		return math.MaxInt64
	}
	return b.report.Memory.Room
}

// current reports whether b's load is that of the rows it has now.
func (v *view) current(b *bucket) bool {
	share := v.shares[b.UID]
	parked := table.Ranges(b.report.Memory.Parked).Intersect(share)
	return b.report.SyncedRanges().Union(parked).Equal(share)
}

// loadOf returns what their owners last said was in ranges. The size is a lower
// bound, which leaves out a slice that goes on past them. Its work is kept, since
// that is mostly at its start.
func (v *view) loadOf(ranges hashrange.Set) balance.Points {
	var points balance.Points
	for _, b := range v.buckets {
		share := v.shares[b.UID]
		if b.report == nil || !share.Overlaps(ranges) {
			continue
		}
		all := balance.FromSlices(slices.Concat(b.report.Load, b.report.Memory.Seen))
		for _, row := range share {
			inRow := all.In(row)
			for i, p := range inRow {
				slice := hashrange.Set{{First: p.Hash, Last: row.Last}}
				if i+1 < len(inRow) {
					slice[0].Last = inRow[i+1].Hash - 1
				}
				if !ranges.Covers(slice) {
					p.Load = table.Load{Work: p.Work}
				}
				points = append(points, p)
			}
		}
	}
	return balance.Merge(points).Within(ranges)
}

// slicesPerTaker is how finely reports must divide the objects for shares to come out about level.
const slicesPerTaker = 3

// remembers reports whether the last owners of all rows left reports that are good enough to
// divide them by. If the objects have changed since, the shares are levelled afterwards.
func (v *view) remembers(takers int) bool {
	unknown := hashrange.All()
	var owners, parts int
	for _, b := range v.buckets {
		if share := v.shares[b.UID]; share != nil && b.report != nil {
			unknown = unknown.Minus(share.Intersect(b.report.SyncedRanges()))
			parts += min(len(b.report.Load), balance.SlicesPerReport)
			if b.report.Objects() > 0 {
				owners++
			}
		}
	}
	return unknown.Empty() && (owners == takers || parts >= slicesPerTaker*takers)
}

// proposedLoads returns the load that is on its way to each bucket.
func (m *Machine) proposedLoads() map[types.UID]table.Load {
	loads := map[types.UID]table.Load{}
	// The steward repeats the offers of those that have died, and reports lag behind the table.
	var counted hashrange.Set
	count := func(p proposal) {
		for _, part := range p {
			if !m.view.shares[part.to].Covers(part.ranges.Minus(counted)) {
				loads[part.to] = loads[part.to].Plus(part.load)
				counted = counted.Union(part.ranges)
			}
		}
	}
	count(m.orphans.proposal)
	if m.move != nil {
		count(m.move.proposal)
	}
	for _, b := range m.view.buckets {
		if b.UID != m.identity.uid() {
			count(m.proposalOf(b))
		}
	}
	return loads
}

// members returns the buckets that pass the filter, by name, as the balancer
// wants them. The filter must refuse a bucket with no report.
func (m *Machine) members(filter func(*bucket) bool) []balance.Member {
	v, proposed := m.view, m.proposedLoads()
	var members []balance.Member
	var syncing []int
	var known int
	var total table.Load
	for _, b := range v.buckets {
		if !filter(b) {
			continue
		}
		r := b.report
		load := balance.Reported(r, v.shares[b.UID])
		if !v.current(b) {
			syncing = append(syncing, len(members))
		} else if load.Objects > 0 {
			known++
			total = total.Plus(load)
		}
		member := balance.Member{
			Bucket: b.UID, Load: load.Plus(proposed[b.UID]), Largest: r.Heaviest, Smallest: r.Lightest, WorkNoise: r.WorkNoise,
			Room: r.Memory.Room, Limited: r.Memory.Capacity > 0, Stuck: r.Stuck,
		}
		member.Largest.Objects = r.Largest
		member.Smallest.Objects = r.Smallest
		members = append(members, member)
	}
	// One that is still reading its rows would look empty, and be given more.
	for _, i := range syncing {
		load, n := &members[i].Load, max(known, 1)
		load.Objects = max(load.Objects, total.Objects/n)
		load.Bytes = max(load.Bytes, total.Bytes/int64(n))
	}
	return members
}
