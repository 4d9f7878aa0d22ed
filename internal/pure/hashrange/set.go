// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package hashrange holds sets of hash ranges, and parses and prints the shard
// selectors (KEP-5866) that stand for them.
//
// A [Set] has one form for any hashes, and is never changed in place. So sets
// compare with Equal, and goroutines share them with no lock.
package hashrange

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// Range is an interval of hashes. Both ends are inside it, because the
// exclusive end of the topmost range would not fit in 64 bits.
type Range struct {
	First, Last uint64
}

// Has reports whether hash is in the range.
func (r Range) Has(hash uint64) bool {
	return r.First <= hash && hash <= r.Last
}

// Bounds returns the range's start and exclusive end as the API server spells them.
func (r Range) Bounds() (start, end string) {
	if r.Last == math.MaxUint64 {
		return formatHash(r.First), top
	}
	return formatHash(r.First), formatHash(r.Last + 1)
}

func (r Range) String() string {
	start, end := r.Bounds()
	return "[" + start + ", " + end + ")"
}

const top = "0x10000000000000000"

func formatHash(hash uint64) string {
	return fmt.Sprintf("0x%016x", hash)
}

// Equal returns the i-th of n equal ranges. It needs 0 <= i < n.
func Equal(i, n uint64) Range {
	first, _ := bits.Div64(i, 0, n)
	if i == n-1 {
		return Range{first, math.MaxUint64}
	}
	next, _ := bits.Div64(i+1, 0, n)
	return Range{first, next - 1}
}

// Set is a set of hashes: ranges in ascending order that neither overlap nor
// touch. No method changes a Set, so goroutines can share one. nil is empty.
type Set []Range

// All returns the set of every hash.
func All() Set {
	return Set{{0, math.MaxUint64}}
}

// NewSet returns the union of ranges, which may come in any order.
func NewSet(ranges ...Range) Set {
	return merged(slices.Clone(ranges))
}

// merged makes a Set in the place of ranges.
func merged(ranges []Range) Set {
	if len(ranges) == 0 {
		return nil
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	s := ranges[:1]
	for _, r := range ranges[1:] {
		if n := len(s) - 1; r.First <= s[n].Last || r.First-1 == s[n].Last {
			s[n].Last = max(s[n].Last, r.Last)
		} else {
			s = append(s, r)
		}
	}
	return s
}

// Has reports whether hash is in the set. It does not allocate.
func (s Set) Has(hash uint64) bool {
	return s.Index(hash) >= 0
}

// Index returns the position of the range that has hash, or -1.
func (s Set) Index(hash uint64) int {
	// Unlike slices.BinarySearchFunc, this is inlined with its function.
	i := sort.Search(len(s), func(i int) bool { return s[i].Last >= hash })
	if i < len(s) && s[i].First <= hash {
		return i
	}
	return -1
}

// Empty reports whether the set has no hash.
func (s Set) Empty() bool {
	return len(s) == 0
}

// Equal reports whether both sets have the same hashes.
func (s Set) Equal(other Set) bool {
	return slices.Equal(s, other)
}

// Overlaps reports whether any hash is in both sets. It does not allocate.
func (s Set) Overlaps(other Set) bool {
	for len(s) > 0 && len(other) > 0 {
		switch {
		case s[0].Last < other[0].First:
			s = s[1:]
		case other[0].Last < s[0].First:
			other = other[1:]
		default:
			return true
		}
	}
	return false
}

// Covers reports whether every hash of other is in s. It does not allocate.
func (s Set) Covers(other Set) bool {
	for _, r := range other {
		for len(s) > 0 && s[0].Last < r.First {
			s = s[1:]
		}
		if len(s) == 0 || r.First < s[0].First || s[0].Last < r.Last {
			return false
		}
	}
	return true
}

// Union returns the hashes that are in either set. Like Intersect and Minus, it may return one of them.
func (s Set) Union(other Set) Set {
	switch {
	case s.Covers(other):
		return s
	case other.Covers(s):
		return other
	}
	return merged(slices.Concat(s, other))
}

// Intersect returns the hashes that are in both sets.
func (s Set) Intersect(other Set) Set {
	switch {
	case s.Empty() || other.Empty():
		return nil
	case other.Covers(s):
		return s
	case s.Covers(other):
		return other
	}
	var both Set
	for len(s) > 0 && len(other) > 0 {
		if r := (Range{max(s[0].First, other[0].First), min(s[0].Last, other[0].Last)}); r.First <= r.Last {
			both = append(both, r)
		}
		if s[0].Last < other[0].Last {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// Minus returns the hashes of s that are not in other.
func (s Set) Minus(other Set) Set {
	switch {
	case other.Covers(s):
		return nil
	case !s.Overlaps(other):
		return s
	}
	return s.Intersect(other.complement())
}

func (s Set) complement() Set {
	var gaps Set
	var next uint64
	for _, r := range s {
		if r.First > next {
			gaps = append(gaps, Range{next, r.First - 1})
		}
		if r.Last == math.MaxUint64 {
			return gaps
		}
		next = r.Last + 1
	}
	return append(gaps, Range{next, math.MaxUint64})
}

func (s Set) String() string {
	if s.Empty() {
		return "none"
	}
	parts := make([]string, len(s))
	for i, r := range s {
		parts[i] = r.String()
	}
	return strings.Join(parts, " ")
}
