// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// figures are the worst cases over a set of clusters.
type figures map[string]float64

func (f figures) note(name string, value float64) {
	f[name] = max(f[name], value)
}

// noteLevel notes the heaviest replica. If no packing is within the target, it does so under another name.
func (f figures) noteLevel(name string, c *cluster) {
	if c.ratio() > 1.15 && c.unpackable() {
		name = "heaviest where no packing is within 1.15 / LB"
	}
	f.note(name, c.ratio())
}

// targetsForLarge hold whatever the size of the namespaces.
var targetsForLarge = figures{
	"heaviest after a cold start / LB": 1.15,
	"heaviest after a scale-up / LB":   1.15,
	"heaviest after a scale-down / LB": 1.15,
	"moved by a rolling update":        1.05,
	"moves under noise":                0,
}

// targets hold where namespaces are small beside a share.
var targets = figures{
	"heaviest after a cold start / LB":   1.15,
	"heaviest after a scale-up / LB":     1.15,
	"heaviest during a scale-down / LB":  1.5,
	"heaviest after a scale-down / LB":   1.15,
	"moved by a join × N":                1.25,
	"moved by a rolling update":          1.05,
	"moves under noise":                  0,
	"heaviest after drift / LB":          1.15,
	"rows per replica after 1,000 steps": 8,
}

func (f figures) measure(c *cluster) {
	c.settle(true)
	f.noteLevel("heaviest after a cold start / LB", c)

	f.note("moved by a rolling update", c.movedShare(func() {
		for range len(c.buckets) {
			c.join()
			c.leave(0, false)
		}
		c.settle(true)
	}))

	for _, killed := range []bool{false, true} {
		share := c.movedShare(func() { c.join(); c.settle(true) })
		f.note("moved by a join × N", share*float64(len(c.buckets)))
		f.noteLevel("heaviest after a scale-up / LB", c)

		c.leave(c.rng.IntN(len(c.buckets)), killed)
		f.note("heaviest during a scale-down / LB", c.settle(true))
		f.noteLevel("heaviest after a scale-down / LB", c)
	}

	level, moves := slices.Clone(c.points), c.moves
	for range 20 {
		for i, p := range level {
			c.points[i].Objects = p.Objects + int(float64(p.Objects)*0.1*(2*c.rng.Float64()-1))
		}
		c.settle(false)
	}
	f.note("moves under noise", float64(c.moves-moves))

	// A tenth of the namespaces double, another vanish, and as many appear.
	for range 5 {
		weights, from := map[uint64]int{}, c.rng.IntN(len(c.points))
		for i, p := range c.points {
			switch (i + from) % len(c.points) * 10 / len(c.points) {
			case 0:
				weights[p.Hash] = min(2*p.Objects, max(p.Objects, 100))
			case 5:
				weights[c.rng.Uint64()] = p.Objects
			default:
				weights[p.Hash] = p.Objects
			}
		}
		c.points = NewPoints(weights)
		c.settle(false)
		f.noteLevel("heaviest after drift / LB", c)
	}
}

func (f figures) churn(c *cluster, most int) {
	for range 1000 {
		if n := len(c.buckets); n > max(2, most/2) && (n == most || c.rng.IntN(2) == 0) {
			c.leave(c.rng.IntN(n), c.rng.IntN(4) == 0)
		} else {
			c.join()
		}
		c.settle(true)
	}
	f.note("rows per replica after 1,000 steps", float64(len(c.table.Rows))/float64(len(c.buckets)))
	for _, share := range c.table.Shares() {
		f.note("rows of one replica after 1,000 steps", float64(len(share)))
	}
}

// TestTargets prints, with -v, the figures in docs/performance.md.
func TestTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates 189 clusters")
	}
	small, large := figures{}, figures{}
	// A namespace is small if it is at most a twentieth of a share.
	figuresFor := func(c *cluster) figures {
		if all := Measure("", hashrange.All(), c.points); 20*all.Largest.Objects*(len(c.buckets)+1) <= all.Load.Objects {
			return small
		}
		return large
	}
	var seed uint64
	for _, names := range slices.Sorted(maps.Keys(namePatterns)) {
		for _, sizes := range slices.Sorted(maps.Keys(sizePatterns)) {
			for _, replicas := range []int{2, 3, 4, 8, 16, 32, 64} {
				for _, namespaces := range []int{200, 2000, 10_000} {
					seed++
					c := newCluster(t, seed, names, sizes, namespaces, replicas)
					figuresFor(c).measure(c)
				}
			}
		}
	}
	for _, replicas := range []int{4, 16, 64} {
		for _, sizes := range []string{"equal", "zipf"} {
			c := newCluster(t, seed, "numbered", sizes, 2000, replicas)
			figuresFor(c).churn(c, replicas)
		}
	}

	report := fmt.Sprintf("\n%-48s %8s %8s", "", "small", "large")
	for _, name := range slices.Sorted(maps.Keys(large)) {
		report += fmt.Sprintf("\n%-48s %8.2f %8.2f", name, small[name], large[name])
	}
	t.Log(report)
	small.check(t, "small", targets)
	large.check(t, "large", targetsForLarge)
}

func (f figures) check(t *testing.T, size string, limits figures) {
	t.Helper()
	for name, limit := range limits {
		if got, ok := f[name]; !ok || got > limit {
			t.Errorf("with %s namespaces, %s = %.3f, want at most %v", size, name, got, limit)
		}
	}
}
