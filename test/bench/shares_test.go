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

// BenchmarkMemoryLimit has pods that fit a third of 20,000 objects of 16 KB. One
// starts a minute early, and later is the only one of four that is not killed.
func BenchmarkMemoryLimit(b *testing.B) {
	const limit, lease = 220 << 20, 15 * time.Second
	bed := newBed(b, rig.Options{})
	bed.payload = 16_000
	bed.grow(20_000)
	busy, program := bed.addBusy(), rig.BuildSample(b, rig.Today, rig.Today)
	bed.eachGate(func(gate rig.Gate) {
		bed.SetTiming(lease, 10*time.Second, 2*time.Second)
		start := func() *rig.Replica { return bed.journalled(program, fmt.Sprint("GOMEMLIMIT=", limit)) }
		peak := func(r *rig.Replica) float64 { return 1024 * procField(b, r.PID(), "status", "VmHWM:") / limit }
		// alone measures while r, which keeps its keys, is the only replica.
		alone := func(r *rig.Replica, d time.Duration, when string, f figures) {
			from, held := time.Now(), r.State("versions").Versions
			own := slices.DeleteFunc(slices.Clone(busy), func(key string) bool { return held[key] == "" })
			rig.Sleep(b, d)
			f[when+"-peak/limit"], f[when+"-part-served"] = peak(r), float64(r.State().Owned)/float64(len(bed.keys))
			f[when+"-pause-s"] = rig.LongestPause(own, from, time.Now(), r).Seconds()
		}
		f, first := figures{}, start()
		rig.Sleep(b, 30*time.Second)
		alone(first, 30*time.Second, "early", f)

		joined, others := time.Now(), []*rig.Replica{start(), start(), start()}
		f["s-to-serve-all"] = bed.WaitResumed(busy, joined, bed.Live()...).Seconds()
		bed.WaitLevel(len(bed.keys)+len(busy), bed.Live()...)
		rig.Sleep(b, lease)
		for _, r := range others {
			f["others-peak/limit"] = max(f["others-peak/limit"], peak(r))
			r.Kill()
		}
		alone(first, 3*lease, "survivor", f)
		publish(b, string(gate), f, figures{"early-peak/limit": 1, "others-peak/limit": 1, "survivor-peak/limit": 1, "early-pause-s": 1, "survivor-pause-s": 1})
	})
}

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
