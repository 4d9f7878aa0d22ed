// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"math"
	"sort"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	// rowCost is how far from the wanted weight a move may be to save one row, as a multiple of the target.
	rowCost = 0.1
	// sideCost is how much a miss in the other unit counts, beside one in the unit that is being levelled.
	sideCost = 0.3
)

// miss is how far l is from what is wanted, as a multiple of the target.
func (g goal) miss(l table.Load) float64 {
	if g.target == 0 {
		return 0
	}
	return math.Abs(g.unit.Of(l)-g.want) / g.target
}

func (m Move) allows(l table.Load) bool {
	return m.aim.unit.Of(l) <= m.aim.limit && m.side.unit.Of(l) <= m.side.limit && Bytes.Of(l) <= m.room
}

// Pick returns the range that the donor should give, from its own points and the ranges that they cover.
func (m Move) Pick(t table.Table, ranges hashrange.Set, points Points) (best hashrange.Range, found bool) {
	least, u := math.Inf(1), m.aim.unit
	// The goals are parts of the work that was reported, which may have risen or fallen since.
	scale := float64(m.work) / max(Work.Of(points.Total()), 1)
	for _, row := range ranges {
		inRow := points.In(row)
		sums := make([]table.Load, len(inRow)+1)
		for i, p := range inRow {
			p.Work = int64(scale * float64(p.Work))
			sums[i+1] = sums[i].Plus(p.Load)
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
			load := sums[j].Minus(sums[i])
			if cost := m.aim.miss(load) + sideCost*m.side.miss(load) + rowCost*rows; u.Of(load) > 0 && m.allows(load) && cost < least {
				best = run
				found = true
				least = cost
			}
		}
		for i := range inRow {
			// The first run that is heavy enough, or else is too heavy in some way.
			j := sort.Search(len(sums), func(j int) bool {
				load := sums[j].Minus(sums[i])
				return u.Of(load) >= m.aim.want || j > i && !m.allows(load)
			})
			consider(i, j-1)
			consider(i, j)
			consider(i, i+1)
			consider(i, len(inRow))
		}
	}
	return best, found
}
