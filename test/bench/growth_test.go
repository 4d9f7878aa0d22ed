// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

// The benchmarks in this file repeat a measurement with ten times the data.

var syncTime = regexp.MustCompile(`Synced rows.*"took":"([^"]+)"`)

// firstSync returns how long a replica took to read its first rows.
func firstSync(t rig.T, r *rig.Replica) time.Duration {
	r.WaitForLog("Synced rows")
	took, err := time.ParseDuration(syncTime.FindStringSubmatch(r.Log())[1])
	rig.Check(t, err)
	return took
}

// medians logs the runs of each figure, and returns their middle one.
func (bed *bed) medians(runs map[string][]float64) figures {
	f := figures{}
	for unit, values := range runs {
		bed.T.Logf("%d objects, %s: %.2f", len(bed.keys), unit, values)
		f[unit] = median(values)
	}
	return f
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// syncCost returns what it takes for one replica in lease mode to read everything.
func (bed *bed) syncCost() figures {
	runs := map[string][]float64{}
	for range max(*repeat, 3) {
		bed.defaultTiming(1)
		server, group := cpu(bed.T, bed.ServerPID()), []*rig.Replica{bed.journalled("--journal=false")}
		bed.waitSynced(leases, group)
		runs["sync-s"] = append(runs["sync-s"], firstSync(bed.T, group[0]).Seconds())
		runs["server-cpu-s"] = append(runs["server-cpu-s"], cpu(bed.T, bed.ServerPID())-server)
		runs["cpu-s"] = append(runs["cpu-s"], cpu(bed.T, group[0].PID()))
		runs["heap-MB"] = append(runs["heap-MB"], (measure(bed.T, group[0]).heap-bed.empty[leases].heap)/1e6)
		bed.stopAll()
	}
	return bed.medians(runs)
}

// addBusy adds 40 keys that are always being reconciled, to every fifth namespace.
func (bed *bed) addBusy() []string {
	var namespaces []string
	for chunk := range slices.Chunk(bed.namespaces, 5) {
		namespaces = append(namespaces, chunk[0])
	}
	return bed.PopulateAs("busy", namespaces, 1, rig.Tireless)
}

// journalled starts a passive replica, with a worker for each busy key and some more.
func (bed *bed) journalled(args ...string) *rig.Replica {
	bed.started++
	return bed.Leased(fmt.Sprint("replica-", bed.started), append([]string{"--passive", "--threads=48"}, args...)...)
}

// waitWorkedOff waits until r has cached a part of the Widgets, and its queue has only the busy keys.
func (bed *bed) waitWorkedOff(r *rig.Replica, part float64) {
	least := int64(part * float64(len(bed.keys)))
	rig.EventuallyWithin(bed.T, 10*time.Minute, r.Name+" has worked its share off", func() error {
		before := r.State("counters")
		rig.Sleep(bed.T, time.Second)
		if s := r.State("counters"); s.Events < least || s.Reconciles < least || s.Reconciles-before.Reconciles > 300 {
			return fmt.Errorf("it had %d events and %d reconciles", s.Events, s.Reconciles)
		}
		return nil
	})
}

// pauses has a second replica join, and then stops the first, at default timings.
func (bed *bed) pauses(busy []string, args ...string) (join, stop float64) {
	defer bed.stopAll()
	bed.defaultTiming(1)
	first := bed.journalled(args...)
	bed.waitWorkedOff(first, 1)
	joined, second := time.Now(), bed.journalled(args...)
	bed.waitWorkedOff(second, 0.4)
	stopped := time.Now()
	first.Stop()
	bed.waitWorkedOff(second, 1)
	ended := time.Now()
	if overlaps := rig.Overlaps(first, second); len(overlaps) > 0 {
		bed.T.Fatalf("reconciles overlapped: %s", overlaps[0])
	}
	return rig.LongestPause(busy, joined, stopped, first, second).Seconds(), rig.LongestPause(busy, stopped, ended, first, second).Seconds()
}

// medianPauses returns the middle one of several runs.
func (bed *bed) medianPauses(busy []string) figures {
	runs := map[string][]float64{}
	for range max(*repeat, 3) {
		join, stop := bed.pauses(busy)
		runs["join-pause-s"] = append(runs["join-pause-s"], join)
		runs["stop-pause-s"] = append(runs["stop-pause-s"], stop)
	}
	return bed.medians(runs)
}

// bySize runs a benchmark on a new cluster for each number of objects.
func bySize(b *testing.B, payload int, sizes []int, run func(*testing.B, *bed)) {
	for _, objects := range sizes {
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) {
			bed := newBed(b, rig.Options{})
			bed.payload = payload
			bed.grow(objects)
			run(b, bed)
		})
	}
}

// tenTimes publishes what measure finds with that many objects and with ten times as many, and the growth of each figure.
func (bed *bed) tenTimes(b *testing.B, objects int, measure func() figures) {
	few := map[rig.Gate]figures{}
	for _, n := range []int{objects, 10 * objects} {
		bed.grow(n)
		bed.eachGate(func(gate rig.Gate) {
			f, targets := measure(), figures{"x-sync-s": 11, "x-heap-MB": 11, "join-pause-s": 2, "stop-pause-s": 2}
			if n == objects {
				few[gate] = f
			}
			for unit, before := range few[gate] {
				if n > objects {
					f["x-"+unit] = f[unit] / before
				}
			}
			publish(b, fmt.Sprintf("objects=%d/%s", n, gate), f, targets)
		})
	}
}

// BenchmarkTenTimesTheObjects goes from 10,000 objects of 4 KB to 100,000.
func BenchmarkTenTimesTheObjects(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.measureEmpty(leases)
	busy := bed.addBusy()
	bed.tenTimes(b, 10_000, func() figures {
		f := bed.syncCost()
		maps.Copy(f, bed.medianPauses(busy))
		// At the default drain limit, a leaver may not wait for the whole of so long a read.
		_, f["patient-stop-pause-s"] = bed.pauses(busy, "--drain-limit=50s")
		return f
	})
}

// BenchmarkMovePause has a replica join and another stop, with 2,000 objects of 16 KB and with 20,000.
func BenchmarkMovePause(b *testing.B) {
	targets := figures{"join-pause-s": 2, "stop-pause-s": 2}
	bySize(b, 16_000, []int{2000, 20_000}, func(b *testing.B, bed *bed) {
		busy := bed.addBusy()
		bed.eachGate(func(gate rig.Gate) { publish(b, string(gate), bed.medianPauses(busy), targets) })
	})
}
