// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package balance decides which rows should move, so that every replica holds
// about as many bytes and does about as much work. Its functions are pure.
//
// Similar names have similar hashes, so boundaries are chosen from the data:
// the [Points] that a replica caches. [Spread] places ranges that must go
// somewhere. [Next] and [Move.Pick] choose one move towards level, from the
// loads that replicas publish, so that all of them reach the same answer and
// only the donor acts. [Fit] says what part of some ranges there is room for.
//
// The moves end. One for work narrows the gap in work between its two replicas.
// One for size narrows their gap in size, and leaves neither so busy that a move
// for work would follow.
package balance

import (
	"cmp"
	"slices"
	"sort"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Unit is what a load is measured in.
type Unit int

// The units. The first two are sizes.
const (
	Objects Unit = iota
	Bytes
	Work
)

// Of returns l in this unit.
func (u Unit) Of(l table.Load) float64 {
	switch u {
	case Objects:
		return float64(l.Objects)
	case Bytes:
		return float64(l.Bytes)
	default:
		return float64(l.Work)
	}
}

// Point is the objects that share a hash, and so cannot be divided: a
// namespace, or one object under the UID key.
type Point struct {
	Hash uint64
	table.Load
}

// Points are sorted by hash.
type Points []Point

// NewPoints returns the points for a count of objects by hash.
func NewPoints(objects map[uint64]int) Points {
	points := make(Points, 0, len(objects))
	for hash, n := range objects {
		points = append(points, Point{hash, table.Load{Objects: n}})
	}
	return Merge(points)
}

// FromSlices returns a point at the start of each slice.
func FromSlices(load []table.Slice) Points {
	points := make(Points, len(load))
	for i, s := range load {
		points[i] = Point{uint64(s.Start), s.Load}
	}
	return Merge(points)
}

// Merge sorts points in place, adds up those with one hash, and drops the empty ones.
func Merge(points []Point) Points {
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Hash, b.Hash) })
	merged := points[:0]
	for _, p := range points {
		if last := len(merged) - 1; last >= 0 && merged[last].Hash == p.Hash {
			merged[last].Load = merged[last].Plus(p.Load)
		} else if p.Load != (table.Load{}) {
			merged = append(merged, p)
		}
	}
	return merged
}

// In returns the points inside r.
func (p Points) In(r hashrange.Range) Points {
	from := sort.Search(len(p), func(i int) bool { return p[i].Hash >= r.First })
	to := sort.Search(len(p), func(i int) bool { return p[i].Hash > r.Last })
	return p[from:to]
}

// At returns the load at one hash.
func (p Points) At(hash uint64) table.Load {
	return p.In(hashrange.Range{First: hash, Last: hash}).Total()
}

// Within returns a copy of the points inside ranges.
func (p Points) Within(ranges hashrange.Set) (within Points) {
	for _, r := range ranges {
		within = append(within, p.In(r)...)
	}
	return within
}

// Total returns the load of all the points.
func (p Points) Total() (total table.Load) {
	for _, point := range p {
		total = total.Plus(point.Load)
	}
	return total
}

// SlicesPerReport is how finely a report divides a replica's size. Uneven work adds slices that do not divide it further.
const SlicesPerReport = 16

// Summarise returns the points inside ranges as a few slices. None has much more
// than a sixteenth of the size or of the work, unless it is a single point.
func Summarise(ranges hashrange.Set, points Points) []table.Slice {
	total, size := Measure("", ranges, points).Load, Bytes
	if total.Bytes == 0 {
		size = Objects
	}
	var load []table.Slice
	full := func(u Unit, next Point) bool {
		return u.Of(load[len(load)-1].Load)+u.Of(next.Load)/2 > u.Of(total)/SlicesPerReport
	}
	// A slice's work is taken to be at its start, so a busy point begins one.
	busy := func(p Point) bool { return 2*SlicesPerReport*p.Work > total.Work }
	for _, r := range ranges {
		for i, p := range points.In(r) {
			if i == 0 || full(size, p) || total.Work >= minWork && (full(Work, p) || busy(p)) {
				load = append(load, table.Slice{Start: table.Hash(p.Hash)})
			}
			load[len(load)-1].Load = load[len(load)-1].Plus(p.Load)
		}
	}
	return load
}

// Reported returns what a report says is in a share. It may also have the work of rows that were just given away.
func Reported(r *table.Report, share hashrange.Set) table.Load {
	return FromSlices(r.Load).Within(share).Total()
}
