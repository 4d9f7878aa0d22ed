// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package balance decides which rows should move, so that every replica holds
// about as many objects. Its functions are pure.
//
// Similar names have similar hashes, so boundaries are chosen from the data:
// the [Points] that a replica caches. [Spread] places ranges that must go
// somewhere. [Next] and [Move.Pick] choose one move towards level, from the
// loads that replicas publish, so that all of them reach the same answer and
// only the donor acts. Every move narrows the gap between its two replicas,
// which is why the moves end.
package balance

import (
	"cmp"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// Point is the objects that share a hash, and so cannot be divided: a
// namespace, or one object under the UID key.
type Point struct {
	Hash   uint64
	Weight int
}

// Points are sorted by hash.
type Points []Point

// NewPoints returns the points for a count of objects by hash.
func NewPoints(weights map[uint64]int) Points {
	points := make(Points, 0, len(weights))
	for hash, weight := range weights {
		if weight > 0 {
			points = append(points, Point{hash, weight})
		}
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Hash, b.Hash) })
	return points
}

// In returns the points inside r.
func (p Points) In(r hashrange.Range) Points {
	from := sort.Search(len(p), func(i int) bool { return p[i].Hash >= r.First })
	to := sort.Search(len(p), func(i int) bool { return p[i].Hash > r.Last })
	return p[from:to]
}

// Weight returns the number of objects.
func (p Points) Weight() (weight int) {
	for _, point := range p {
		weight += point.Weight
	}
	return weight
}

// Member is a replica that can take rows.
type Member struct {
	Bucket types.UID
	Load   int
	// Largest and Smallest are the weights of its heaviest and lightest points.
	Largest, Smallest int
}

// Measure returns the member that holds the points inside ranges.
func Measure(bucket types.UID, ranges hashrange.Set, points Points) Member {
	m := Member{Bucket: bucket}
	for _, r := range ranges {
		for _, p := range points.In(r) {
			m.Load += p.Weight
			m.Largest = max(m.Largest, p.Weight)
			if m.Smallest == 0 || p.Weight < m.Smallest {
				m.Smallest = p.Weight
			}
		}
	}
	return m
}

const slicesPerReport = 16

// Summarise returns the points inside ranges as a few slices of about equal weight.
func Summarise(ranges hashrange.Set, points Points) []table.Slice {
	size := Measure("", ranges, points).Load/slicesPerReport + 1
	var load []table.Slice
	for _, r := range ranges {
		for i, p := range points.In(r) {
			if i == 0 || load[len(load)-1].Objects+p.Weight/2 >= size {
				load = append(load, table.Slice{Start: table.Hash(p.Hash)})
			}
			load[len(load)-1].Objects += p.Weight
		}
	}
	return load
}

// Target returns the load that a level replica has. It leaves out each point
// that is heavier than that, and the replica which that point fills.
func Target(members []Member) float64 {
	total := 0
	largest := make([]int, len(members))
	for i, m := range members {
		total += m.Load
		largest[i] = m.Largest
	}
	return target(total, len(members), largest)
}

func target(total, replicas int, weights []int) float64 {
	slices.Sort(weights)
	for _, weight := range slices.Backward(weights) {
		if replicas == 1 || weight*replicas <= total {
			break
		}
		total -= weight
		replicas--
	}
	return float64(total) / float64(replicas)
}

// TooBig reports whether a point of this weight keeps the members from being level.
func TooBig(weight int, members []Member) bool {
	total := 0
	for _, m := range members {
		total += m.Load
	}
	return weight >= minDrift && float64(weight*len(members)) > resting.high*float64(total)
}

func lighter(a, b Member) int {
	return cmp.Or(cmp.Compare(a.Load, b.Load), cmp.Compare(a.Bucket, b.Bucket))
}
