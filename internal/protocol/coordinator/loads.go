// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file reads the replicas' loads out of a view.

// parked returns the rows that b has no room for.
func (v *view) parked(b *bucket) hashrange.Set {
	return table.Ranges(b.report.Memory.Parked).Intersect(v.shares[b.UID])
}

// current reports whether b's load is that of the rows it has now.
func (v *view) current(b *bucket) bool {
	return b.report.SyncedRanges().Union(v.parked(b)).Equal(v.shares[b.UID])
}

// load returns what b last said was in the rows that it has now.
func (v *view) load(b *bucket) table.Load {
	return balance.Reported(b.report, v.shares[b.UID])
}

// loadOf returns what their owners last said was in ranges. The size is a lower
// bound, which leaves out a slice that goes on past them. Its work is kept, since
// that is mostly at its start.
func (v *view) loadOf(ranges hashrange.Set) balance.Points {
	var points balance.Points
	for _, b := range v.buckets {
		share := v.shares[b.UID]
		if b.report == nil || share.Intersect(ranges).Empty() {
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
				if !slice.Minus(ranges).Empty() {
					p.Load = table.Load{Work: p.Work}
				}
				points = append(points, p)
			}
		}
	}
	return balance.Merge(points).Within(ranges)
}

// offersTo returns the offers to a bucket, of rows that their makers still have.
func (v *view) offersTo(uid types.UID) (offers []table.Offer) {
	for _, b := range v.buckets {
		if b.report == nil || b.UID == uid {
			continue
		}
		for _, o := range b.report.Offers {
			if o.To != uid {
				continue
			}
			if o.Ranges = table.Spans(table.Ranges(o.Ranges).Intersect(v.shares[b.UID])); len(o.Ranges) > 0 {
				offers = append(offers, o)
			}
		}
	}
	return offers
}

// members returns the buckets that pass the filter, by name, as the balancer
// wants them. The filter must refuse a bucket with no report.
func (v *view) members(filter func(*bucket) bool) []balance.Member {
	var members []balance.Member
	var syncing []int
	var known int
	var total table.Load
	for _, b := range v.buckets {
		if !filter(b) {
			continue
		}
		r := b.report
		m := balance.Member{
			Bucket: b.UID, Load: v.load(b), Largest: r.Heaviest, Smallest: r.Lightest, WorkNoise: r.WorkNoise,
			Room: r.Memory.Room, Limited: r.Memory.Capacity > 0, Counts: r.Revision == 0, Stuck: r.Stuck,
		}
		m.Largest.Objects, m.Smallest.Objects = r.Largest, r.Smallest
		if !v.current(b) {
			syncing = append(syncing, len(members))
		} else if m.Load.Objects > 0 {
			known, total = known+1, total.Plus(m.Load)
		}
		for _, o := range v.offersTo(b.UID) {
			// The rows of one that has ended are being placed anew.
			if giver := v.bucket(v.table.Owner(uint64(o.Ranges[0].First))); giver.held() {
				m.Load = m.Load.Plus(o.Load)
			}
		}
		members = append(members, m)
	}
	// One that is still reading its rows would look empty, and be given more.
	for _, i := range syncing {
		load, n := &members[i].Load, max(known, 1)
		load.Objects, load.Bytes = max(load.Objects, total.Objects/n), max(load.Bytes, total.Bytes/int64(n))
	}
	return members
}

// shortage returns what the replicas that pass the filter have no room for.
func (v *view) shortage(filter func(*bucket) bool) table.Shortage {
	var reports []*table.Report
	for _, b := range v.buckets {
		if filter(b) {
			reports = append(reports, b.report)
		}
	}
	return table.ShortageOf(reports)
}
