// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

func heaviestOverMean(loads []float64) float64 {
	var sum float64
	for _, load := range loads {
		sum += load
	}
	return slices.Max(loads) * float64(len(loads)) / sum
}

func (bed *bed) startFour() (group []*rig.Replica) {
	for i := range 4 {
		group = append(group, bed.Leased(fmt.Sprint("replica-", i), "--passive"))
	}
	return group
}

// BenchmarkUnevenSizes gives 20 neighbouring namespaces of 200 objects that are 100 times as large.
func BenchmarkUnevenSizes(b *testing.B) {
	bothGates(b, func(b *testing.B, bed *bed) {
		bed.measureEmpty(leases)
		keys := append(bed.Populate(bed.namespaces[:20], 10, rig.Sized(200_000)), bed.Populate(bed.namespaces[20:], 10, rig.Sized(1500))...)
		bed.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod)
		group := bed.startFour()
		bed.WaitResumed(keys, group[0].Started, group...)
		rig.Sleep(b, 3*rig.LeaseDuration)
		bed.WaitQuiet()
		var heaps []float64
		for _, r := range group {
			heaps = append(heaps, measure(b, r).heap-bed.empty[leases].heap)
		}
		rig.Report(b, "heaviest/mean", heaviestOverMean(heaps), 1.25)
	})
}

// BenchmarkUnevenWork makes 8 neighbouring namespaces of 80 busy, and measures in the eighth lease duration after that.
func BenchmarkUnevenWork(b *testing.B) {
	const lease = 10 * time.Second
	bothGates(b, func(b *testing.B, bed *bed) {
		keys := bed.Populate(bed.namespaces[:80], 20, rig.Sized(1000))
		bed.SetTiming(lease, 7*time.Second, 2*time.Second)
		group := bed.startFour()
		bed.WaitLevel(len(keys), group...)
		began := time.Now()
		bed.PopulateAs("busy", bed.namespaces[:8], 2, rig.Busy)
		rig.Sleep(b, 8*lease)
		spread := func(until time.Duration) float64 {
			var spent []float64
			for _, r := range group {
				spent = append(spent, rig.WorkerTime(began.Add(until-lease), began.Add(until), r).Seconds())
			}
			return heaviestOverMean(spent)
		}
		b.ReportMetric(spread(lease), "busiest/mean-before")
		rig.Report(b, "busiest/mean", spread(8*lease), 1.5)
		var objects []float64
		for _, s := range states(group) {
			objects = append(objects, float64(s.Widgets))
		}
		rig.Report(b, "heaviest/mean", heaviestOverMean(objects), 1.25)
	})
}
