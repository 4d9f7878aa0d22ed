// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Member is a replica that can take rows.
type Member struct {
	Bucket types.UID
	Load   table.Load
	// Largest and Smallest are, in each unit, the most and the least that one of its points has, if it has any.
	Largest, Smallest table.Load
	// WorkNoise is the standard error of its work.
	WorkNoise int64
	// Room is how many more bytes it would take on, if it is Limited.
	Room    int64
	Limited bool
	// Stuck is set if it has been found to have nothing to give that would level the sizes.
	Stuck bool
}

func (m Member) room() float64 {
	if !m.Limited {
		return math.Inf(1)
	}
	return float64(m.Room)
}

func (m Member) sureWork() float64 {
	return float64(max(m.Load.Work-2*m.WorkNoise, 0))
}

// Measure returns the member that holds the points inside ranges.
func Measure(bucket types.UID, ranges hashrange.Set, points Points) Member {
	m := Member{Bucket: bucket}
	for _, r := range ranges {
		for _, p := range points.In(r) {
			most, least := m.Largest, m.Smallest
			m.Load = m.Load.Plus(p.Load)
			m.Largest = table.Load{Objects: max(most.Objects, p.Objects), Bytes: max(most.Bytes, p.Bytes), Work: max(most.Work, p.Work)}
			m.Smallest = table.Load{Objects: lower(least.Objects, p.Objects), Bytes: lower(least.Bytes, p.Bytes), Work: lower(least.Work, p.Work)}
		}
	}
	return m
}

// lower passes over a zero.
func lower[T int | int64](a, b T) T {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func total(members []Member) (sum table.Load) {
	for _, m := range members {
		sum = sum.Plus(m.Load)
	}
	return sum
}

// Size returns the unit in which the members' sizes are levelled. A census counts only objects.
func Size(members []Member) Unit {
	if total(members).Bytes == 0 {
		return Objects
	}
	return Bytes
}

// Target returns the load that a level replica has. It leaves out each point
// that is heavier than that, and the replica which that point fills.
func (u Unit) Target(members []Member) float64 {
	largest := make([]float64, len(members))
	for i, m := range members {
		largest[i] = u.Of(m.Largest)
	}
	return target(u.Of(total(members)), len(members), largest)
}

func target(total float64, replicas int, weights []float64) float64 {
	slices.Sort(weights)
	for _, weight := range slices.Backward(weights) {
		if replicas == 1 || weight*float64(replicas) <= total {
			break
		}
		total -= weight
		replicas--
	}
	return total / float64(replicas)
}

// Noteworthy is the fewest objects of a namespace that a running controller's operator is told is too big.
const Noteworthy = 100

// TooBig reports whether a point with this load keeps the members' sizes from being level.
func TooBig(point table.Load, members []Member) bool {
	u := Size(members)
	return point.Objects >= minDrift && u.Of(point)*float64(len(members)) > resting.high*u.Of(total(members))
}

func (u Unit) lighter(a, b Member) int {
	return cmp.Or(cmp.Compare(u.Of(a.Load), u.Of(b.Load)), cmp.Compare(a.Bucket, b.Bucket))
}
