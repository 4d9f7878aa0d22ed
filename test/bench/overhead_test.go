// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/stats"
)

func BenchmarkRangeChanges(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.grow(10_000)
	for range *repeat {
		bed.handover(b, leases, figures{"read/moved-on-join": 1.1, "read/moved-on-leave": 1.1, "heap-after-half/before": 0.6})
		bed.fallbackPeak(b)
	}
}

func BenchmarkPerEvent(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.grow(10_000)
	for range *repeat {
		bed.perEvent(b, 1)
		bed.perEvent(b, 4)
	}
}

// perEvent runs the variants at once, on the same events. Their differences
// are smaller than those between two runs.
func (bed *bed) perEvent(b *testing.B, n int) {
	defer bed.stopAll()
	const writes = 3000
	compared := []string{ideal, leases}
	if n == 1 {
		compared = append(compared, stock)
	}
	groups, before := map[string][]*rig.Replica{}, map[string]stats.State{}
	for _, variant := range compared {
		groups[variant] = bed.start(variant, n)
	}
	for variant, group := range groups {
		bed.waitSynced(variant, group)
	}
	for variant, group := range groups {
		// All begin just after a collection.
		states(group, "gc", "counters", "latencies")
		before[variant] = total(states(group, "counters"))
	}
	bed.churn(writes, churnRate)
	f := figures{}
	for variant, group := range groups {
		f[variant+"-us/event"] = bed.since(before[variant], writes, group).CPU.Seconds() * 1e6 / writes
	}
	f["cpu/ideal"] = f["leases-us/event"] / f["ideal-us/event"]
	if n == 1 {
		f["stock-p99-ms"], f["leases-p99-ms"] = p99(groups[stock]), p99(groups[leases])
		f["p99/stock"] = f["leases-p99-ms"] / f["stock-p99-ms"]
	}
	publish(b, fmt.Sprint("event/N=", n), f, figures{"cpu/ideal": 1.05, "p99/stock": 1.1})
}

// handover has a second replica join, then a third, which leaves again.
func (bed *bed) handover(b *testing.B, variant string, targets figures) {
	defer bed.stopAll()
	group := bed.start(variant, 1)
	bed.waitSynced(variant, group)
	whole := group[0].State("gc", "counters")
	perObject := float64(whole.Bytes-whole.LeaseBytes) / float64(len(bed.keys))

	// read returns the bytes that all replicas read during change, over the bytes of what moved.
	read := func(change func()) float64 {
		before := map[*rig.Replica]stats.State{}
		for _, r := range bed.Live() {
			before[r] = r.State()
		}
		change()
		bed.WaitLevel(len(bed.keys), bed.Live()...)
		var bytes, moved float64
		for _, r := range bed.Live() {
			s := r.State()
			bytes += float64(s.Bytes - before[r].Bytes)
			moved += float64(max(0, s.Widgets-before[r].Widgets))
		}
		return bytes / (moved * perObject)
	}
	f := figures{}
	f["read/moved-on-join"] = read(func() { bed.add(variant, 1, 2) })
	// The third replica waits half a lease duration for its share, and the first rests meanwhile.
	f["read/moved-on-join"] = max(f["read/moved-on-join"], read(func() {
		bed.add(variant, 2, 3)
		rig.Sleep(b, 28*time.Second)
		f["heap-after-half/before"] = float64(group[0].State("gc", "counters").Heap) / float64(whole.Heap)
	}))
	f["read/moved-on-leave"] = read(group[0].Stop)
	publish(b, "handover/variant="+variant, f, targets)
}

func (bed *bed) fallbackPeak(b *testing.B) {
	defer bed.stopAll()
	// The live heap is known only after a collection, so there must be many.
	group := bed.start(fallback, 8, "--peaks", "GOGC=25")
	bed.waitSynced(fallback, group)
	var worst float64
	for _, s := range states(group, "gc") {
		worst = max(worst, float64(s.PeakHeap)/float64(s.Heap))
	}
	publish(b, "fallback/N=8", figures{"peak/steady-heap": worst}, figures{"peak/steady-heap": 2})
}

// BenchmarkThroughput has reconciles that each create a child, at 20 requests a second per replica.
func BenchmarkThroughput(b *testing.B) {
	c := rig.Start(b, rig.Options{})
	c.Populate(rig.Tenants(200), 10*(*repeat), samplev1.WidgetSpec{})
	rate := func(n int) float64 {
		for i := range n {
			c.Leased(fmt.Sprint("replica-", i), "--journal=false", "--kube-api-qps=20", "--kube-api-burst=1")
		}
		children := func() (sum int) {
			for _, s := range states(c.Live()) {
				sum += s.Children
			}
			return sum
		}
		for _, r := range c.Live() {
			r.WaitForLog("Synced rows")
		}
		began, before := time.Now(), children()
		rig.Sleep(b, 10*time.Second)
		perSecond := float64(children()-before) / time.Since(began).Seconds()
		for _, r := range c.Live() {
			r.Kill()
		}
		c.DeleteLeases()
		return perSecond
	}
	for range *repeat {
		one, four := rate(1), rate(4)
		publish(b, "N=4", figures{"children/s-at-1": one, "children/s-at-4": four, "speed-up": four / one}, nil)
		if four < 3.6*one {
			b.Logf("MISSED: a speed-up of %.2f, target 3.6", four/one)
		}
	}
}
