// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/knshard/knshard/test/internal/rig"
)

var repeat = flag.Int("repeat", 3, "How often to measure on one cluster. It saves the set-up that -count would repeat.")

// cost runs one variant alone: it starts, syncs, and sees one retry period of churn.
func (bed *bed) cost(variant string, n int) figures {
	t := bed.T
	defer bed.stopAll()
	group := bed.start(variant, n)
	bed.waitSynced(variant, group)

	f := figures{}
	var first time.Time
	for _, r := range group {
		s, m := r.State("counters"), measure(t, r)
		if !s.FirstReconcile.IsZero() && (first.IsZero() || s.FirstReconcile.Before(first)) {
			first = s.FirstReconcile
		}
		f["start-MB"] += float64(s.Bytes) / 1e6
		f["heap-MB"] += (m.heap - bed.empty[variant].heap) / 1e6
		f["heaviest-heap-MB"] = max(f["heaviest-heap-MB"], (m.heap-bed.empty[variant].heap)/1e6)
		f["resident-MB"] += (m.resident - bed.empty[variant].resident) / 1e6
		f["watches/informer"] = max(f["watches/informer"], float64(s.Watches["widgets"]))
	}
	f["first-reconcile-s"] = first.Sub(group[0].Started).Seconds()

	waitQuiet(t, group)
	p99(group)
	began := time.Now()
	change, server := bed.measureChurn(variant, int(churnRate*retryPeriod.Seconds()))
	f["server-cpu-s"] = server
	f["churn-MB"], f["lease-MB"] = float64(change.Bytes)/1e6, float64(change.LeaseBytes)/1e6
	f["events"], f["cpu-s"], f["p99-ms"] = float64(change.Events), change.CPU.Seconds(), p99(group)
	f["renewals/period"] = float64(change.BucketWrites) / float64(n) / math.Ceil(time.Since(began).Seconds()/retryPeriod.Seconds()-0.1)
	return f
}

// waitQuiet waits for the start's reconciles to end. A key can have two, and a
// late one would report the age of its last write as a latency.
func waitQuiet(t rig.T, group []*rig.Replica) {
	rig.Eventually(t, "the replicas are quiet", func() error {
		before := total(states(group, "counters")).Reconciles
		if rig.Sleep(t, 200*time.Millisecond); total(states(group, "counters")).Reconciles != before {
			return errors.New("they are reconciling")
		}
		return nil
	})
}

var withGate, withoutGate = []string{stock, ideal, leases}, []string{excluding, learning, fallback}

// costs measures every variant, and relates each to one stock replica.
func (bed *bed) costs(b *testing.B, replicas ...int) {
	var one figures
	bed.eachGate(func(gate rig.Gate) {
		for _, n := range replicas {
			for _, variant := range map[rig.Gate][]string{rig.GateOn: withGate, rig.GateOff: withoutGate}[gate] {
				f := bed.cost(variant, n)
				if one == nil {
					one = figures{"start-MB": f["start-MB"] / float64(n), "churn-MB": f["churn-MB"] / float64(n), "heap-MB": f["heap-MB"] / float64(n)}
				}
				f["start/stock"], f["read/stock"] = f["start-MB"]/one["start-MB"], f["churn-MB"]/one["churn-MB"]
				f["heap/stock"], f["N*heaviest/stock"] = f["heap-MB"]/one["heap-MB"], float64(n)*f["heaviest-heap-MB"]/one["heap-MB"]
				publish(b, fmt.Sprintf("objects=%d/N=%d/variant=%s", len(bed.keys), n, variant), f, costTargets[variant])
			}
		}
	})
}

var costTargets = map[string]figures{
	leases:    {"N*heaviest/stock": 1.2, "watches/informer": 1, "read/stock": 1.05},
	excluding: {"N*heaviest/stock": 1.2, "watches/informer": 1, "read/stock": 1.1, "start/stock": 1.5},
	learning:  {"N*heaviest/stock": 1.2, "watches/informer": 1, "read/stock": 1.1},
	fallback:  {"N*heaviest/stock": 1.2, "watches/informer": 1},
}

func BenchmarkCost(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.measureEmpty(slices.Concat(withGate, withoutGate)...)
	bed.grow(10_000)
	// A Widget grows at its first update, which would count against the later variants.
	bed.churn(len(bed.keys), rate.Inf)
	for range *repeat {
		bed.costs(b, 1, 2, 4, 8)
	}
}

func BenchmarkCostOfManyObjects(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.measureEmpty(slices.Concat(withGate, withoutGate)...)
	bed.grow(100_000)
	bed.costs(b, 4)
}
