// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"cmp"
	"slices"
	"time"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// room keeps the caches within the memory limit, by parking what does not fit.
// A parked row stays this replica's in the table, and is neither cached nor
// admitted, until there is room for it here or on another replica.
//
// The size of a range that was never read is unknown. So a read is stopped when
// it has brought too much, and what it brought is remembered as a lower bound.
// Each attempt thus fills the room or raises a bound, which is why they end.
type room struct {
	*loop
	local Local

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

// forgetAfter is in lease durations.
const forgetAfter = 10

// leastPiece is the part of its capacity that a replica must have free to be worth a read.
const leastPiece = 0.05

// expect takes in what their last owner said of ranges that are about to be read.
func (r *room) expect(ranges hashrange.Set, points balance.Points) {
	r.remember(ranges, points)
	r.reviewAt = time.Time{}
}

// remember keeps the higher of the bounds for ranges. They may be divided differently, so they are not mixed.
func (r *room) remember(ranges hashrange.Set, points balance.Points) {
	for _, row := range ranges {
		if fresh := points.In(row); fresh.Total().Bytes > r.seen.In(row).Total().Bytes {
			r.seen = balance.Merge(append(r.seen.Within(hashrange.All().Minus(hashrange.Set{row})), fresh...))
		}
	}
}

// park stops caching ranges, which must not be admitted.
func (r *room) park(ranges hashrange.Set) {
	points, _ := r.local.Load(ranges)
	r.remember(ranges, points)
	r.parked, r.reviewAt = r.parked.Union(ranges), time.Time{}
	r.forgetAt = r.Clock.Now().Add(forgetAfter * r.Timing.LeaseDuration)
}

// review parks what is being read and will not fit, and takes up again what
// will. It returns the synced rows that do not fit, which need a drain first.
func (r *room) review(rows, offered, synced hashrange.Set) (excess hashrange.Set) {
	share, borrowed := r.local.Bytes()
	limit := r.Capacity(share + borrowed)
	if limit.Unlimited() {
		*r = room{loop: r.loop, local: r.local, surveying: r.surveying}
		return nil
	}
	capacity, most := max(limit.ToRead-borrowed, 1), max(limit.ToKeep-borrowed, 1)
	parked := r.parked.Intersect(rows.Union(offered))
	fill := int64(table.Fill * float64(capacity))
	// Near its capacity a replica spends much time collecting garbage, which is worth it only to park nothing.
	readable := capacity
	if !parked.Intersect(rows).Empty() {
		readable = (capacity + fill) / 2
	}
	fits := share <= readable || share <= most && rows.Union(offered).Minus(parked).Minus(synced).Empty()
	if fits && parked.Equal(r.parked) && !r.reached(r.reviewAt) {
		return nil
	}
	r.parked, synced = parked, synced.Intersect(rows).Minus(parked)
	r.seen = r.seen.Within(rows.Union(offered).Minus(synced))
	cached, _ := r.local.Load(rows.Union(offered).Minus(parked))
	if all := cached.Total().Plus(r.seen.Total()); all.Objects > 0 {
		r.objectSize = all.Bytes / int64(all.Objects)
	}

	used := cached.Within(synced).Total().Bytes
	if used > most {
		excess = synced.Minus(balance.Fit(synced, cached, capacity))
	}
	reading := rows.Minus(synced).Minus(parked)
	for _, ranges := range []hashrange.Set{reading, offered.Minus(rows).Minus(parked)} {
		points := larger(cached.Within(ranges), r.seen.Within(ranges))
		if size := points.Total().Bytes; size > 0 && used+size > readable {
			kept := balance.Fit(ranges, points, max(fill-used, 0))
			if points = points.Within(kept); len(points) == 0 {
				kept = nil
			}
			r.Log.Warn("Not reading rows that do not fit in memory", "ranges", ranges.Minus(kept).String(), "capacity", capacity)
			r.park(ranges.Minus(kept))
		}
		used += points.Total().Bytes
	}

	r.state.Capacity, r.state.Room = capacity, max(fill-used, 0)
	r.survey(rows)
	piece := r.piece(rows, r.state)
	// The room to grow is not worth a key's wait, if that is all that keeps the rest out.
	if waiting := r.parked.Intersect(rows); !r.surveying && r.estimate(waiting).Total().Bytes <= capacity-used {
		piece = waiting
	}
	if reading.Empty() && !piece.Empty() {
		r.Log.Info("There may be room for parked rows; reading them", "ranges", piece.String())
		r.parked, r.state.Room = r.parked.Minus(piece), 0
	}
	r.describe(rows)
	r.reviewAt = r.Clock.Now().Add(r.Timing.period())
	return excess
}

func larger(a, b balance.Points) balance.Points {
	return slices.MaxFunc([]balance.Points{a, b}, func(a, b balance.Points) int { return cmp.Compare(a.Total().Bytes, b.Total().Bytes) })
}

// survey has the objects of the parked rows counted, unless that was done lately.
func (r *room) survey(rows hashrange.Set) {
	waiting := r.parked.Intersect(rows)
	switch {
	case waiting.Empty():
		r.counted, r.surveyed = nil, nil
		return
	case r.surveying:
		return
	case r.reached(r.forgetAt):
		r.seen, r.forgetAt = nil, r.Clock.Now().Add(forgetAfter*r.Timing.LeaseDuration)
	case waiting.Minus(r.surveyed).Empty():
		return
	}
	r.surveying = true
	r.Census(func(points balance.Points) {
		r.do(func() { r.counted, r.surveyed, r.surveying, r.reviewAt = points.Within(rows), rows, false, time.Time{} })
	})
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

// piece returns parked rows for a replica in that state to try. Its Capacity is 0 if it has no limit.
func (r *room) piece(rows hashrange.Set, in table.Memory) hashrange.Set {
	waiting := r.parked.Intersect(rows)
	estimate := r.estimate(waiting)
	switch {
	case in.Capacity == 0 || !r.surveying && estimate.Total().Bytes <= in.Room:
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
	r.state.Parked, r.state.Seen = table.Spans(r.parked), balance.Summarise(waiting, r.seen)
	if r.surveying && !waiting.Empty() {
		return // Half an estimate would ask for the wrong number of replicas.
	}
	r.state.Waiting, r.state.Oversize = estimate.Total().Bytes, 0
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
