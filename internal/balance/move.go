// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"math"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// band is the loads that need no move, as multiples of the target.
type band struct {
	low, high float64
}

// Levelling goes on until all are in the narrow band, and starts again only
// when one leaves the wide one. With a single band, a replica that came to rest
// at its edge would be pushed over by the least noise.
var (
	levelling = band{low: 0.88, high: 1.08}
	resting   = band{low: 0.75, high: 1.15}
)

// These are multiples of the target.
const (
	// minGain is how much a move must narrow the gap between its two replicas.
	minGain = 0.02
	// usualMove keeps a newcomer among many replicas from collecting a sliver from each.
	usualMove = 0.18
	// rowCost is how far from the wanted weight a move may be to save one row.
	rowCost = 0.1
)

// minDrift is the gap, in objects, below which replicas at rest stay at rest.
const minDrift = 10

// Move is the next step towards level.
type Move struct {
	From, To types.UID

	target, want, limit float64
}

// Next returns the move to make, if any. Set inProgress from a change of the
// members or the table until Next has found no move.
func Next(members []Member, inProgress bool) (Move, bool) {
	if len(members) < 2 {
		return Move{}, false
	}
	b, minGap := resting, minDrift
	if inProgress {
		b, minGap = levelling, 0
	}
	t := Target(members)
	sorted := slices.SortedFunc(slices.Values(members), lighter)
	to := sorted[0]
	needy := float64(to.Load) < b.low*t

	for _, from := range slices.Backward(sorted[1:]) {
		load, gap := float64(from.Load), float64(from.Load-to.Load)
		floor := max(t, float64(from.Largest))
		limit := gap - max(minGain*t, 1)
		switch {
		case load <= b.high*floor && (!needy || load <= floor):
		case gap < float64(minGap), float64(from.Smallest) > limit:
		case float64(from.Load-from.Largest) < minGain*t:
		default:
			want := max(min(load-floor, t-float64(to.Load)), min(usualMove*t, gap/2, load-levelling.low*t-minGain*t))
			return Move{From: from.Bucket, To: to.Bucket, target: t, want: want, limit: limit}, true
		}
	}
	return Move{}, false
}

// Pick returns the range that the donor should give, from its own points.
func (m Move) Pick(t table.Table, points Points) (best hashrange.Range, found bool) {
	least := math.Inf(1)
	for _, row := range t.Shares()[m.From] {
		inRow := points.In(row)
		sums := make([]int, len(inRow)+1)
		for i, p := range inRow {
			sums[i+1] = sums[i] + p.Weight
		}
		below, above := t.Neighbours(row)

		// consider weighs the run of points [i, j).
		consider := func(i, j int) {
			if j <= i || j > len(inRow) {
				return
			}
			run, rows := row, 0.0
			if i > 0 {
				run.First = inRow[i].Hash
				rows++
			} else if below == m.To {
				rows--
			}
			if j < len(inRow) {
				run.Last = inRow[j].Hash - 1
				rows++
			} else if above == m.To {
				rows--
			}
			weight := float64(sums[j] - sums[i])
			if cost := math.Abs(weight-m.want)/m.target + rowCost*rows; weight <= m.limit && cost < least {
				best, found, least = run, true, cost
			}
		}
		for i := range inRow {
			j := sort.SearchInts(sums, sums[i]+int(math.Ceil(m.want)))
			consider(i, j-1)
			consider(i, j)
			consider(i, i+1)
			consider(i, len(inRow))
		}
	}
	return best, found
}
