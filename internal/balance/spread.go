// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"cmp"
	"slices"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// Spread returns the table with ranges divided among members, of which there
// must be one at least. Points say what the ranges hold, and may be coarse.
func Spread(t table.Table, ranges hashrange.Set, points Points, members []Member) table.Table {
	members = slices.SortedFunc(slices.Values(members), lighter)
	idle := !slices.ContainsFunc(members, func(m Member) bool { return m.Load > 0 })
	if idle && ranges.Equal(hashrange.All()) && points.Weight() == 0 {
		for i, m := range members {
			t = t.Assign(hashrange.Equal(uint64(i), uint64(len(members))), m.Bucket)
		}
		return t
	}

	s := &spread{table: t, members: members}
	var total int
	var weights []int
	for _, m := range members {
		total += m.Load
		weights = append(weights, m.Largest)
	}
	for _, r := range ranges {
		for _, p := range points.In(r) {
			s.left += p.Weight
			weights = append(weights, p.Weight)
		}
	}
	s.target = target(total+s.left, len(members), weights)

	// In a rolling update the newcomer takes over one share, and no other is touched.
	if heir := members[0]; float64(heir.Load+s.left) <= resting.high*s.target &&
		(len(members) == 1 || float64(members[1].Load) >= resting.low*s.target) {
		for _, r := range ranges {
			t = t.Assign(r, heir.Bucket)
		}
		return t
	}

	heaviestFirst := slices.Clone(ranges)
	slices.SortStableFunc(heaviestFirst, func(a, b hashrange.Range) int {
		return cmp.Compare(points.In(b).Weight(), points.In(a).Weight())
	})
	for _, r := range heaviestFirst {
		s.place(r, points.In(r))
	}
	return s.table
}

type spread struct {
	table   table.Table
	members []Member
	target  float64
	// left is the weight that is still to be placed.
	left int
}

// place gives r away in as few pieces as keep the members level.
func (s *spread) place(r hashrange.Range, points Points) {
	for {
		to, n := s.taker(r, points)
		piece := r
		if n < len(points) {
			piece.Last = points[n].Hash - 1
		}
		s.table = s.table.Assign(piece, to.Bucket)
		weight := points[:n].Weight()
		to.Load += weight
		s.left -= weight
		if n == len(points) {
			return
		}
		r.First, points = points[n].Hash, points[n:]
	}
}

// taker says who takes the start of r, and how many of its points.
func (s *spread) taker(r hashrange.Range, points Points) (*Member, int) {
	slices.SortFunc(s.members, lighter)
	lightest, weight := &s.members[0], points.Weight()
	full := levelling.high * s.target

	if float64(lightest.Load) < levelling.low*s.target {
		full = s.level()
	} else {
		// A neighbour's row just grows.
		below, above := s.table.Neighbours(r)
		for i, m := range s.members {
			if (m.Bucket == below || m.Bucket == above) && float64(m.Load+weight) <= full {
				return &s.members[i], len(points)
			}
		}
	}
	if weight == 0 || float64(lightest.Load+weight) <= levelling.high*s.target {
		return lightest, len(points)
	}
	n, load := 1, lightest.Load+points[0].Weight
	for ; n < len(points); n++ {
		next := float64(load + points[n].Weight)
		if next > levelling.high*s.target || next-full > full-float64(load) {
			break
		}
		load += points[n].Weight
	}
	return lightest, n
}

// level returns the load that the lightest members reach if they share what is left.
func (s *spread) level() float64 {
	sum := s.left
	for i, m := range s.members {
		if i > 0 && sum <= i*m.Load {
			return max(s.target, float64(sum)/float64(i))
		}
		sum += m.Load
	}
	return max(s.target, float64(sum)/float64(len(s.members)))
}
