// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// scanCost is what a server has done for one read.
type scanCost struct {
	pages, wanted, unwanted, tests int
}

// scan plays a server that has sizes[i] objects of 1 KiB in names[i], which are in its order.
func scan(t *testing.T, s *Scan, names []string, sizes []int, ranges hashrange.Set) (cost scanCost) {
	t.Helper()
	for at, sent := 0, 0; at < len(names); cost.pages++ {
		excluded, limit := s.Next(ranges, MaxSize)
		if limit == 0 {
			limit = 10_000
		}
		page := Page{Objects: map[string]int{}, Bytes: 1024}
		for at < len(names) && limit > 0 {
			name, n := names[at], sizes[at]-sent
			wanted := ranges.Has(hashrange.Hash(name))
			switch {
			case excluded.Has(name) && wanted:
				t.Fatalf("%s is excluded from its own read", name)
			case !excluded.Has(name) && n > 0:
				n = min(n, limit)
				limit -= n
				page.Objects[name] = n
				page.Namespace = name
				if wanted {
					cost.wanted += n
				} else {
					cost.unwanted += n
				}
			}
			cost.tests += n * len(excluded.names)
			if sent += n; sent == sizes[at] {
				at++
				sent = 0
			}
		}
		s.Passed(ranges, page)
	}
	return cost
}

func TestScanCostsLittle(t *testing.T) {
	const namespaces = 5000
	var rng *rand.Rand
	for name, tc := range map[string]struct {
		size func(i int) int
		// known is the part of the names that is, in percent.
		known int
		most  scanCost
	}{
		"even":          {func(int) int { return 10 }, 100, scanCost{pages: 20, unwanted: 1500}},
		"large":         {func(int) int { return 100 }, 100, scanCost{pages: 25, unwanted: 5000}},
		"uneven":        {func(int) int { return int(10 * rng.ExpFloat64()) }, 100, scanCost{pages: 25, unwanted: 2500}},
		"sparse":        {func(i int) int { return max(1-i%20, 0) }, 100, scanCost{pages: 5, unwanted: 190}},
		"some are huge": {func(i int) int { return max(10_000*(1-i%500), 1) }, 100, scanCost{pages: 60, unwanted: 20_000}},
		"few are known": {func(int) int { return 10 }, 10, scanCost{pages: 20, unwanted: 40_000}},
	} {
		t.Run(name, func(t *testing.T) {
			rng = rand.New(rand.NewPCG(1, 1))
			c := NewChooser(&Names{})
			names, sizes, objects := make([]string, namespaces), make([]int, namespaces), 0
			for i := range names {
				names[i] = fmt.Sprint(i, "-tenant")
				if sizes[i] = tc.size(i); rng.IntN(100) < tc.known {
					c.names.Note(names[i])
				}
				objects += sizes[i]
			}
			slices.SortFunc(names, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
			got := scan(t, c.NewScan(), names, sizes, hashrange.Set{hashrange.Equal(1, 4)})
			if t.Logf("%+v for %d objects", got, objects); got.pages > tc.most.pages || got.unwanted > tc.most.unwanted || got.tests > 250*objects {
				t.Errorf("want at most %+v, and 250 tests for each object", tc.most)
			}
		})
	}
}

func TestScanGoesInTheOrderOfKeys(t *testing.T) {
	c := NewChooser(&Names{})
	c.names.replace([]string{"a", "a-b", "a0"})
	s := c.NewScan()
	s.Passed(nil, Page{Namespace: "a", Bytes: 1})
	if got, _ := s.Next(nil, MaxSize); got.Selector != "metadata.namespace!=a,metadata.namespace!=a0" {
		t.Errorf("after a page that has ended in a, the selector is %s", got.Selector)
	}
}
