// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"cmp"
	"slices"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Spread returns the table with ranges divided among members, of which there
// must be one at least. Points say what the ranges hold, and may be coarse.
// If there is not room for all, some members get more than they can cache.
func Spread(t table.Table, ranges hashrange.Set, points Points, members []Member) table.Table {
	given := Measure("", ranges, points)
	u := Size(members)
	if given.Load.Objects > 0 {
		u = Size([]Member{given})
	}
	members = slices.SortedFunc(slices.Values(members), u.lighter)
	if total(members).Objects == 0 && ranges.Equal(hashrange.All()) && given.Load.Objects == 0 {
		for i, m := range members {
			t = t.Assign(hashrange.Equal(uint64(i), uint64(len(members))), m.Bucket)
		}
		return t
	}
	full := func(m Member) bool { return m.room() < minGain*Bytes.Of(given.Load) }
	if roomy := slices.DeleteFunc(slices.Clone(members), full); len(roomy) > 0 {
		members = roomy
	}

	s := &spread{unit: u, table: t, members: members, left: u.Of(given.Load)}
	var weights []float64
	for _, m := range members {
		weights = append(weights, u.Of(m.Largest))
	}
	for _, p := range points.Within(ranges) {
		weights = append(weights, u.Of(p.Load))
	}
	s.target = target(u.Of(total(members))+s.left, len(members), weights)

	// In a rolling update the newcomer takes over one share, and no other is touched.
	if heir := members[0]; u.Of(heir.Load)+s.left <= resting.high*s.target &&
		(len(members) == 1 || u.Of(members[1].Load) >= resting.low*s.target) {
		return t.AssignAll(ranges, heir.Bucket)
	}

	heaviestFirst := slices.Clone(ranges)
	slices.SortStableFunc(heaviestFirst, func(a, b hashrange.Range) int {
		return cmp.Compare(u.Of(points.In(b).Total()), u.Of(points.In(a).Total()))
	})
	for _, r := range heaviestFirst {
		s.place(r, points.In(r))
	}
	return s.table
}

type spread struct {
	unit    Unit
	table   table.Table
	members []Member
	target  float64
	// left is the weight that is still to be placed.
	left float64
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
		load := points[:n].Total()
		to.Load = to.Load.Plus(load)
		s.left -= s.unit.Of(load)
		if n == len(points) {
			return
		}
		r.First = points[n].Hash
		points = points[n:]
	}
}

// taker says who takes the start of r, and how many of its points.
func (s *spread) taker(r hashrange.Range, points Points) (*Member, int) {
	u := s.unit
	slices.SortFunc(s.members, u.lighter)
	lightest, weight := &s.members[0], u.Of(points.Total())
	load, full := u.Of(lightest.Load), levelling.high*s.target

	if load < levelling.low*s.target {
		full = s.level()
	} else {
		// A neighbour's row just grows.
		below, above := s.table.Neighbours(r)
		for i, m := range s.members {
			if (m.Bucket == below || m.Bucket == above) && u.Of(m.Load)+weight <= full {
				return &s.members[i], len(points)
			}
		}
	}
	if weight == 0 || load+weight <= levelling.high*s.target {
		return lightest, len(points)
	}
	n := 1
	for load += u.Of(points[0].Load); n < len(points); n++ {
		next := load + u.Of(points[n].Load)
		if next > levelling.high*s.target || next-full > full-load {
			break
		}
		load = next
	}
	return lightest, n
}

// level returns the load that the lightest members reach if they share what is left.
func (s *spread) level() float64 {
	sum := s.left
	for i, m := range s.members {
		if i > 0 && sum <= float64(i)*s.unit.Of(m.Load) {
			return max(s.target, sum/float64(i))
		}
		sum += s.unit.Of(m.Load)
	}
	return max(s.target, sum/float64(len(s.members)))
}
