// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

var namePatterns = map[string]func(rng *rand.Rand, i int) string{
	"numbered": func(_ *rand.Rand, i int) string { return fmt.Sprintf("tenant-%03d", i) },
	"prefixed": func(_ *rand.Rand, i int) string {
		return fmt.Sprintf("%s-%d", []string{"team", "ci", "prod-eu", "ns"}[i%4], i/4)
	},
	"random": func(rng *rand.Rand, _ int) string { return fmt.Sprintf("%x", rng.Uint64()) },
}

var sizePatterns = map[string]func(rank, namespaces int) int{
	"equal": func(int, int) int { return 50 },
	"zipf":  func(rank, namespaces int) int { return 10 * namespaces / (rank + 1) },
	"giant": func(rank, namespaces int) int {
		if rank == 0 {
			return 50 * namespaces
		}
		return 50
	},
}

// cluster plays the coordinator's part: it applies what the balancer decides.
type cluster struct {
	t       testing.TB
	rng     *rand.Rand
	points  Points
	table   table.Table
	buckets []types.UID
	joined  int
	moves   int
	moved   int
}

func newCluster(t testing.TB, seed uint64, names, sizes string, namespaces, replicas int) *cluster {
	c := &cluster{t: t, rng: rand.New(rand.NewPCG(seed, 0))}
	weights := map[uint64]int{}
	for i, rank := range c.rng.Perm(namespaces) {
		weights[hashrange.Hash(namePatterns[names](c.rng, i))] += sizePatterns[sizes](rank, namespaces)
	}
	c.points = NewPoints(weights)
	for range replicas {
		c.join()
	}
	c.table = table.New(hashrange.Namespace, table.Nobody)
	c.table = Spread(c.table, hashrange.All(), c.points, c.members())
	return c
}

func (c *cluster) members() []Member {
	return measureAll(c.table, c.buckets, c.points)
}

func (c *cluster) join() {
	c.joined++
	c.buckets = append(c.buckets, types.UID(fmt.Sprintf("%08x-%d", c.rng.Uint32(), c.joined)))
}

// leave removes a replica. One that is killed leaves only its report behind.
func (c *cluster) leave(i int, killed bool) {
	ranges, points := c.table.Shares()[c.buckets[i]], c.points
	c.moved += Measure("", ranges, points).Load.Objects
	if killed {
		points = FromSlices(Summarise(ranges, c.points))
	}
	c.buckets = slices.Delete(c.buckets, i, i+1)
	c.table = Spread(c.table, ranges, points, c.members())
	for _, owner := range slices.Collect(maps.Keys(c.table.Shares())) {
		if !slices.Contains(c.buckets, owner) {
			c.t.Fatalf("rows were left with %s, which is gone", owner)
		}
	}
}

// settle makes moves until there are none, and returns the worst ratio on the way.
func (c *cluster) settle(inProgress bool) (worst float64) {
	worst, limit := c.ratio(), c.moves+100*len(c.buckets)
	for next, moved := range moves(c.table, c.buckets, c.points, inProgress) {
		c.table, c.moves, c.moved = next, c.moves+1, c.moved+c.points.In(moved).Total().Objects
		if worst, inProgress = max(worst, c.ratio()), true; c.moves >= limit {
			c.t.Fatal("the moves do not end")
		}
	}
	if move, ok := Next(c.members(), Objects, inProgress); ok {
		c.t.Fatalf("%+v has nothing to give, and would block every other move", move)
	}
	return worst
}

// ratio returns the heaviest load over the best that is possible.
func (c *cluster) ratio() float64 {
	all := Measure("", hashrange.All(), c.points)
	heaviest := slices.MaxFunc(c.members(), Objects.lighter).Load
	return Objects.Of(heaviest) / max(Objects.Of(all.Load)/float64(len(c.buckets)), Objects.Of(all.Largest))
}

// unpackable reports whether no packing can be within 1.15 times that bound.
// Of the kN+1 heaviest points, some replica must have k+1.
func (c *cluster) unpackable() bool {
	points, n := Points(slices.SortedFunc(slices.Values(c.points), func(a, b Point) int { return b.Objects - a.Objects })), len(c.buckets)
	limit := 1.15 * max(Objects.Of(points.Total())/float64(n), float64(points[0].Objects))
	for k := 1; k*n < len(points); k++ {
		if Objects.Of(points[k*n-k:k*n+1].Total()) > limit {
			return true
		}
	}
	return false
}

// movedShare returns the part of all objects that moved during step.
func (c *cluster) movedShare(step func()) float64 {
	before := c.moved
	step()
	return float64(c.moved-before) / float64(c.points.Total().Objects)
}
