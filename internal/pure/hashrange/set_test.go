// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/sharding"
)

// edges are hashes around both ends of the space, where arithmetic overflows.
var edges = func() []uint64 {
	var hashes []uint64
	for i := range uint64(8) {
		hashes = append(hashes, i, math.MaxUint64-i)
	}
	return hashes
}()

func randomSet(rng *rand.Rand) Set {
	ranges := make([]Range, rng.IntN(4))
	for i := range ranges {
		a, b := edges[rng.IntN(len(edges))], edges[rng.IntN(len(edges))]
		ranges[i] = Range{min(a, b), max(a, b)}
	}
	return NewSet(ranges...)
}

func TestSetAlgebra(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		a, b := randomSet(rng), randomSet(rng)
		if want := slices.ContainsFunc(edges, func(hash uint64) bool { return a.Has(hash) && b.Has(hash) }); a.Overlaps(b) != want {
			t.Fatalf("%v overlaps %v: got %v", a, b, !want)
		}
		if want := NewSet(slices.Concat(a, b)...).Equal(a); a.Covers(b) != want {
			t.Fatalf("%v covers %v: got %v", a, b, !want)
		}
		for name, op := range map[string]struct {
			got  Set
			want func(inA, inB bool) bool
		}{
			"union":     {a.Union(b), func(inA, inB bool) bool { return inA || inB }},
			"intersect": {a.Intersect(b), func(inA, inB bool) bool { return inA && inB }},
			"minus":     {a.Minus(b), func(inA, inB bool) bool { return inA && !inB }},
		} {
			if !op.got.Equal(NewSet(op.got...)) {
				t.Fatalf("%v %s %v = %v, which is not in normal form", a, name, b, op.got)
			}
			for _, hash := range edges {
				if op.got.Has(hash) != op.want(a.Has(hash), b.Has(hash)) {
					t.Fatalf("%v %s %v = %v, which is wrong at %#x", a, name, b, op.got, hash)
				}
			}
		}
	}
}

func TestEqualRangesTileTheSpace(t *testing.T) {
	for n := uint64(1); n <= 70; n++ {
		var next uint64
		for i := range n {
			r := Equal(i, n)
			if size := r.Last - r.First; r.First != next || size > math.MaxUint64/n {
				t.Fatalf("Equal(%d, %d) = %v, want an n-th of the space from %#x", i, n, r, next)
			}
			next = r.Last + 1
		}
		if next != 0 {
			t.Fatalf("%d ranges end at %#x, short of the top", n, next)
		}
	}
}

func TestHashIsTheServers(t *testing.T) {
	for _, value := range []string{"", "default", "tenant-007", "5c2f8a1e-0b7d-4c11-9d0e-3a6f2b8c4d90", "ü"} {
		if got, want := fmt.Sprintf("%016x", Hash(value)), sharding.HashField(value); got != want {
			t.Errorf("Hash(%q) = %s, want %s", value, got, want)
		}
	}
}
