// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"cmp"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// room is what is known of the ranges that do not fit in the memory limit.
// A parked row stays this replica's in the table, and is neither cached nor
// admitted, until there is room for it here or on another replica.
//
// The size of a range that was never read is unknown. So a read is stopped when
// it has brought too much, and what it brought is remembered as a lower bound.
// Each attempt thus fills the room or raises a bound, which is why they end.
type room struct {
	// parked are rows, and ranges that were offered.
	parked hashrange.Set
	// seen is what ranges that are not cached are known to hold.
	seen balance.Points
	// counted is the last census of the parked rows, which were then surveyed.
	counted   balance.Points
	surveyed  hashrange.Set
	surveying bool
	// objectSize is the mean of the objects that were last seen, in bytes.
	objectSize int64

	// state is as of the last review. The next is due at reviewAt.
	state    table.Memory
	reviewAt time.Time
	// forgetAt is when to doubt what is known of the parked rows, which may have shrunk.
	forgetAt time.Time
}

// leastPiece is the part of its capacity that a replica must have free to be worth a read.
const leastPiece = 0.05

// expect takes in what ranges are known to hold, and keeps the higher of the bounds. They may be divided differently, so they are not mixed.
func (r *room) expect(ranges hashrange.Set, points balance.Points) {
	for _, row := range ranges {
		if fresh := points.In(row); fresh.Total().Bytes > r.seen.In(row).Total().Bytes {
			r.seen = balance.Merge(append(r.seen.Within(hashrange.All().Minus(hashrange.Set{row})), fresh...))
		}
	}
	r.reviewAt = time.Time{}
}

func larger(a, b balance.Points) balance.Points {
	return slices.MaxFunc([]balance.Points{a, b}, func(a, b balance.Points) int { return cmp.Compare(a.Total().Bytes, b.Total().Bytes) })
}

// estimate returns the likely load of parked ranges.
func (r *room) estimate(ranges hashrange.Set) balance.Points {
	counted := r.counted.Within(ranges)
	for i, p := range counted {
		size := r.objectSize
		if seen := r.seen.At(p.Hash); seen.Objects > 0 {
			size = seen.Bytes / int64(seen.Objects)
		}
		counted[i].Bytes = int64(p.Objects) * size
	}
	return larger(counted, r.seen.Within(ranges))
}

// piece returns parked rows for a replica in that state to try: all of them, if they fit in spare. Its Capacity is 0 if it has no limit.
func (r *room) piece(rows hashrange.Set, in table.Memory, spare int64) hashrange.Set {
	waiting := r.parked.Intersect(rows)
	estimate := r.estimate(waiting)
	switch {
	case in.Capacity == 0 || !r.surveying && estimate.Total().Bytes <= max(in.Room, spare):
		return waiting
	case r.surveying || float64(in.Room) < leastPiece*float64(in.Capacity):
		return nil
	}
	// The estimate may be too high, and only a read can show that.
	for _, points := range []balance.Points{estimate, r.seen} {
		piece := balance.Fit(waiting, points, in.Room)
		if r.seen.Within(piece).Total().Bytes <= in.Room && len(estimate.Within(piece))+len(r.counted.Within(piece)) > 0 {
			return piece
		}
	}
	return nil
}

func (r *room) describe(rows hashrange.Set) {
	waiting := r.parked.Intersect(rows)
	estimate := r.estimate(waiting)
	r.state.Parked = table.Spans(r.parked)
	r.state.Seen = balance.Summarise(waiting, r.seen)
	if r.surveying && !waiting.Empty() {
		return // Half an estimate would ask for the wrong number of replicas.
	}
	r.state.Waiting = estimate.Total().Bytes
	r.state.Oversize = 0
	for _, p := range r.seen.Within(waiting) {
		if size := max(p.Bytes, estimate.At(p.Hash).Bytes); float64(size) > table.Fill*float64(r.state.Capacity) {
			r.state.Oversize += size
		}
	}
	// With no room for a single object, no number of replicas would do.
	if r.state.Oversize > r.state.Waiting || r.objectSize >= r.state.Capacity {
		r.state.Oversize = r.state.Waiting
	}
}
