// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import "github.com/knshard/knshard/internal/pure/hashrange"

// maxHoles bounds the rows that Fit adds by leaving points out.
const maxHoles = 8

// Fit returns the first part of ranges that has no more bytes than room. It goes
// on past a few points that are too large even alone, so that they hold up no others.
func Fit(ranges hashrange.Set, points Points, room int64) hashrange.Set {
	var holes []hashrange.Range
	left := room
	for _, r := range ranges {
		inRow := points.In(r)
		for i, p := range inRow {
			hole := hashrange.Range{First: p.Hash, Last: r.Last}
			switch {
			case p.Bytes <= left:
				left -= p.Bytes
			case p.Bytes <= room || len(holes) == maxHoles:
				hole.Last = ranges[len(ranges)-1].Last
				return ranges.Minus(hashrange.NewSet(append(holes, hole)...))
			default:
				if i+1 < len(inRow) {
					hole.Last = inRow[i+1].Hash - 1
				}
				holes = append(holes, hole)
			}
		}
	}
	return ranges.Minus(hashrange.NewSet(holes...))
}
