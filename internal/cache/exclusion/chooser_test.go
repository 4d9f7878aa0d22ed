// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

func tenants(n int) (*Chooser, []string) {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%04d-tenant", i)
	}
	c := NewChooser(&Names{})
	c.names.replace(names)
	return c, names
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// sizeOnTheWire also checks that a server reads the selector as it was meant.
func sizeOnTheWire(t *testing.T, s Selection) (size int) {
	t.Helper()
	query := url.Values{"f": {s.Selector}}
	_, _ = Compact(roundTripper(func(req *http.Request) (*http.Response, error) {
		if size = len(req.URL.RawQuery) - len("f="); req.URL.Query().Get("f") != s.Selector {
			t.Errorf("%s was sent as %s", s.Selector, req.URL.RawQuery)
		}
		return &http.Response{}, nil
	})).RoundTrip(&http.Request{URL: &url.URL{RawQuery: query.Encode()}}) //nolint:bodyclose // there is none
	return size
}

func TestSelectionFitsAndSparesItsRanges(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	c, names := tenants(300)
	for range 100 {
		c.NoteEvent(names[rng.IntN(len(names))])
		c.NoteObjects(names[rng.IntN(len(names))], rng.IntN(9))
		ranges, budget := hashrange.Set{hashrange.Equal(rng.Uint64N(3), 3)}, rng.IntN(12_000)
		for _, s := range []Selection{c.ForUnpagedRead(ranges, budget), c.ForWatch(ranges, budget)} {
			if size := sizeOnTheWire(t, s); size > budget || size > s.Size {
				t.Fatalf("%d bytes, counted as %d, for a budget of %d", size, s.Size, budget)
			}
			selector := fields.ParseSelectorOrDie(s.Selector)
			for _, name := range names {
				excluded := !selector.Matches(fields.Set{"metadata.namespace": name})
				if excluded != s.Has(name) || excluded && ranges.Has(hashrange.Hash(name)) {
					t.Fatalf("%s is wrongly excluded from %v", name, ranges)
				}
			}
		}
	}
}

func TestCostliestGoFirst(t *testing.T) {
	c, names := tenants(100)
	busy, large := names[40], names[60]
	c.NoteEvent(busy)
	c.NoteObjects(large, 5)
	const oneName = 50
	if s := c.ForWatch(nil, oneName); !s.Has(busy) {
		t.Errorf("a watch has %s, want the busiest", s.Selector)
	}
	if s := c.ForUnpagedRead(nil, oneName); !s.Has(large) {
		t.Errorf("a read has %s, want the largest", s.Selector)
	}
}

func TestWatchSelectorIsLongOnlyWhileManyAreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, names := tenants(3000)
		excluded := func() int { return len(c.ForWatch(nil, MaxSize).names) }
		if n := excluded(); n > 0 {
			t.Errorf("%d are excluded for a resource with no object", n)
		}
		c.NoteObjects(names[0], 1)
		few := excluded()
		for _, name := range names[:1000] {
			c.NoteEvent(name)
		}
		busy := excluded()
		time.Sleep(4 * halfLife)
		if later := excluded(); few > 250 || busy != len(names) || later != few {
			t.Errorf("%d are excluded at first, %d when busy and %d when quiet again", few, busy, later)
		}
	})
}

func TestNamesAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, names := tenants(2)
		deleted, kept := names[0], names[1]
		c.NoteObjects(deleted, 1)
		c.NoteObjects("unlisted", 1)
		c.names.deleted(deleted)
		if s := c.ForUnpagedRead(nil, MaxSize); s.Has(deleted) || !s.Has("unlisted") {
			t.Errorf("after a deletion: %s", s.Selector)
		}
		time.Sleep(memory + time.Second)
		if s := c.ForUnpagedRead(nil, MaxSize); len(s.names) != 1 || !s.Has(kept) || len(c.tallies) > 0 {
			t.Errorf("after a day: %s, with %d tallies", s.Selector, len(c.tallies))
		}
		c.names.unlist()
		time.Sleep(memory + time.Second)
		if s := c.ForUnpagedRead(nil, MaxSize); s.Selector != "" {
			t.Errorf("a day after the watch failed: %s", s.Selector)
		}
	})
}

func TestNamesAreKeptForAGeneration(t *testing.T) {
	c, names := tenants(4)
	c.names.deleted(names[0])
	c.names.replace(names[2:])
	if hashes, generation := c.names.Hashes(); len(hashes) != 4 || generation != 0 {
		t.Errorf("with half of them gone, generation %d has %v", generation, hashes)
	}
	c.names.deleted(names[2])
	if hashes, generation := c.names.Hashes(); len(hashes) != 1 || generation != 1 {
		t.Errorf("with most of them gone, generation %d has %v", generation, hashes)
	}
}

// The activity is Zipf's, and in the middle it moves to other namespaces.
func TestSmallBudgetFollowsTheBusiest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, names := tenants(5000)
		rng := rand.New(rand.NewPCG(1, 1))
		zipf := rand.NewZipf(rng, 1.0001, 1, uint64(len(names)-1))
		const perRound = 750
		for range 2 {
			rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			var wasted int
			for round := range 60 {
				s := c.ForWatch(nil, CommonSize)
				for range perRound {
					if name := names[zipf.Uint64()]; !s.Has(name) {
						c.NoteEvent(name)
						wasted += round / 50
					}
				}
				time.Sleep(5 * time.Second)
			}
			// With the 202 busiest known in advance it would be 0.35.
			if share := float64(wasted) / (10 * perRound); share > 0.46 {
				t.Errorf("%.2f of the events get through", share)
			} else {
				t.Logf("%.3f of the events get through", share)
			}
		}
	})
}
