// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/stats"
)

const turns, writesPerTurn = 10, 2 * churnRate

// BenchmarkNoGateChurn gives each variant a server of its own. They take turns
// of two seconds, because CPU times differ by less than two longer runs do.
func BenchmarkNoGateChurn(b *testing.B) {
	variants := []string{stock, leases, excluding, learning}
	beds := map[string]*bed{}
	for _, variant := range variants {
		opts := noGate()
		if variant == leases {
			opts = rig.Options{}
		}
		beds[variant] = newBed(b, opts)
		beds[variant].grow(2000)
	}
	for range *repeat {
		for _, n := range []int{4, 8} {
			results := map[string]figures{}
			for variant, bed := range beds {
				bed.waitSynced(variant, bed.start(variant, n))
				results[variant] = figures{"start-MB": float64(total(states(bed.Live(), "gc", "counters")).Bytes) / 1e6}
			}
			for range turns {
				for _, variant := range variants {
					change, server := beds[variant].measureChurn(variant, writesPerTurn)
					f := results[variant]
					f["churn-MB"] += float64(change.Bytes) / 1e6
					f["us/write"] += change.CPU.Seconds() * 1e6 / (turns * writesPerTurn)
					f["server-ms/write"] += server * 1e3 / (turns * writesPerTurn)
				}
			}
			for _, variant := range variants {
				beds[variant].stopAll()
				f, all := results[variant], results[stock]
				f["start/stock"], f["read/stock"] = float64(n)*f["start-MB"]/all["start-MB"], float64(n)*f["churn-MB"]/all["churn-MB"]
				f["cpu/gate-on"], f["server-cpu/stock"] = f["us/write"]/results[leases]["us/write"], f["server-ms/write"]/all["server-ms/write"]
				publish(b, fmt.Sprintf("N=%d/variant=%s", n, variant), f, map[string]figures{
					excluding: {"read/stock": 1.1, "cpu/gate-on": 1.15, "server-cpu/stock": 1.05, "start/stock": 1.5},
					learning:  {"read/stock": 1.1, "cpu/gate-on": 1.15, "server-cpu/stock": 1.05},
				}[variant])
			}
		}
	}
}

func BenchmarkNoGateMoves(b *testing.B) {
	bed := newBed(b, noGate())
	bed.grow(10_000)
	for range *repeat {
		bed.handover(b, excluding, figures{"read/moved-on-join": 1.5, "read/moved-on-leave": 1.5})
		bed.handover(b, learning, nil)
	}
}

// zipf picks the i-th most active of n items in proportion to 1/i.
func zipf(n int) func() int {
	rng := rand.New(rand.NewPCG(1, 2))
	items, sums := rng.Perm(n), make([]float64, n+1)
	for i := range n {
		sums[i+1] = sums[i] + 1/float64(i+1)
	}
	return func() int {
		rank, _ := slices.BinarySearch(sums[1:], rng.Float64()*sums[n])
		return items[rank]
	}
}

// newZipfBed has more namespaces than a URL can name.
func newZipfBed(b *testing.B) *bed {
	const namespaces = 5000
	bed := newBed(b, noGate())
	bed.namespaces, bed.next = rig.Names("tenant-%04d", namespaces), zipf(namespaces)
	bed.grow(namespaces)
	return bed
}

// zipfWarmUp is the minute of writes in which replicas learn which namespaces are busy.
const zipfWarmUp = 60 * churnRate

// BenchmarkNoGateZipf runs its variants at once, on the same events.
func BenchmarkNoGateZipf(b *testing.B) {
	const n = 4
	bed := newZipfBed(b)
	nginx, nginxWithNoRight := bed.Proxy(), bed.Proxy()
	nginx.Set(rig.LimitURL(8192))
	nginxWithNoRight.Set(rig.Chain(rig.LimitURL(8192), rig.ForbidNamespaces))
	type contender struct {
		name, variant string
		env           []string
		target        float64
	}
	contenders := []contender{
		{"URL=8kB", excluding, []string{nginx.Env}, 2.2}, {"URL=8kB", learning, []string{nginxWithNoRight.Env}, 2.2},
		{"URL=any", learning, nil, 1.1}, {"URL=any", excluding, nil, 1.1},
	}
	for range *repeat {
		one := bed.start(stock, 1)
		bed.waitSynced(stock, one)
		groups := [][]*rig.Replica{one}
		for _, c := range contenders {
			groups = append(groups, bed.start(c.variant, n, c.env...))
			bed.waitSynced(c.variant, groups[len(groups)-1])
		}
		// read returns the bytes that each contender reads during some writes, over stock's.
		read := func(writes int) (ratios []float64) {
			var before []stats.State
			for _, group := range groups {
				before = append(before, total(states(group, "counters")))
			}
			bed.churn(writes, churnRate)
			byStock := bed.since(before[0], int64(writes), one).Bytes
			for i := 1; i < len(groups); i++ {
				ratios = append(ratios, float64(bed.since(before[i], int64(writes), groups[i]).Bytes)/float64(byStock))
			}
			return ratios
		}
		early, late := read(zipfWarmUp), read(turns*writesPerTurn)
		for i, c := range contenders {
			publish(b, c.name+"/variant="+c.variant, figures{"first-minute/stock": early[i], "read/stock": late[i]}, figures{"read/stock": c.target})
		}
		bed.stopAll()
	}
}

// BenchmarkNoGateLongSelectors measures what the longest selectors cost the
// server. Two servers take turns, as in BenchmarkNoGateChurn.
func BenchmarkNoGateLongSelectors(b *testing.B) {
	variants := []string{stock, excluding}
	beds := map[string]*bed{stock: newZipfBed(b), excluding: newZipfBed(b)}
	for range *repeat {
		for variant, bed := range beds {
			bed.waitSynced(variant, bed.start(variant, 4))
			bed.measureChurn(variant, zipfWarmUp)
		}
		bytes, seconds := map[string]float64{}, map[string]float64{}
		for range turns {
			for _, variant := range variants {
				change, server := beds[variant].measureChurn(variant, writesPerTurn)
				bytes[variant] += float64(change.Bytes)
				seconds[variant] += server
			}
		}
		for _, bed := range beds {
			bed.stopAll()
		}
		publish(b, "N=4", figures{"read/stock": 4 * bytes[excluding] / bytes[stock], "server-cpu/stock": seconds[excluding] / seconds[stock]},
			figures{"read/stock": 1.3, "server-cpu/stock": 1.05})
	}
}
