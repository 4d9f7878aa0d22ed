// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// longestWait changes the keys, ten a second, and returns the longest that one waited for a reconcile.
func longestWait(c *rig.Cluster, keys []string) (longest time.Duration) {
	changed := map[string]time.Time{}
	for _, key := range keys {
		changed[key] = time.Now()
		rig.Check(c.T, c.TouchWidget(key))
		rig.Sleep(c.T, 100*time.Millisecond)
	}
	for key, at := range changed {
		longest = max(longest, c.WaitResumed([]string{key}, at, c.Live()...))
	}
	return longest
}

// BenchmarkNewChanges changes kept and gained keys while two workers get through 2,000 gained ones of 20 ms each.
func BenchmarkNewChanges(b *testing.B) {
	bothGates(b, func(b *testing.B, bed *bed) {
		keys := bed.Populate(bed.namespaces, 20, samplev1.WidgetSpec{Work: metav1.Duration{Duration: 20 * time.Millisecond}})
		bed.defaultTiming(1)
		leaver, heir := bed.Leased("a", "--passive", "--threads=2"), bed.Leased("b", "--passive", "--threads=2")
		bed.WaitResumed(keys, leaver.Started, leaver, heir)
		waitQuiet(b, bed.Live())
		var probes []string
		for chunk := range slices.Chunk(keys, 51) {
			probes = append(probes, chunk[0])
		}
		atRest := longestWait(bed.Cluster, probes)

		stopped := time.Now()
		leaver.Stop()
		bed.WaitLevel(len(keys), heir)
		busy := longestWait(bed.Cluster, probes)
		gained := slices.Collect(maps.Keys(rig.Runs(leaver)))
		b.ReportMetric(bed.WaitResumed(gained, stopped, heir).Seconds(), "s-to-work-off")
		b.ReportMetric(atRest.Seconds(), "s-wait-at-rest")
		rig.Report(b, "s-more-wait", (busy - atRest).Seconds(), 1)
	})
}

// BenchmarkRestart kills one of three replicas at default timings, and starts it again in the same pod.
func BenchmarkRestart(b *testing.B) {
	bothGates(b, func(b *testing.B, bed *bed) {
		keys := bed.Populate(rig.Tenants(36), 1, rig.Tireless)
		bed.defaultTiming(1)
		start := func(pod string) *rig.Replica { return bed.Leased(pod, "--passive", "POD_UID=uid-of-"+pod) }
		victim := start("a")
		bed.WaitLevel(len(keys), victim, start("b"), start("c"))
		bed.WaitResumed(keys, time.Now(), bed.Live()...)
		killed := time.Now()
		victim.Kill()
		start("a")
		rig.Report(b, "s-pause", bed.WaitResumed(keys, killed, bed.Live()...).Seconds(), 2)
		bed.CheckSafety(bed.Replicas...)
	})
}

// BenchmarkNewcomer is at default timings. In its rolling update each old pod is stopped 10 s after a new one starts.
func BenchmarkNewcomer(b *testing.B) {
	bothGates(b, func(b *testing.B, bed *bed) {
		bed.grow(2000)
		bed.defaultTiming(1)
		start := func(template string, i int) *rig.Replica {
			return bed.Leased(fmt.Sprint("app-", template, "-", i), "--passive", "--journal=false")
		}
		bed.WaitLevel(len(bed.keys), start("old", 0), start("old", 1))
		newcomer := start("old", 2)
		bed.WaitLevel(len(bed.keys), bed.Live()...)
		rig.Report(b, "s-to-first-share", newcomer.State().FirstReconcile.Sub(newcomer.Started).Seconds(), 15)

		for i, old := range bed.Live() {
			start("new", i)
			rig.Sleep(b, 10*time.Second)
			old.Stop()
		}
		rig.Sleep(b, 35*time.Second)
		bed.WaitLevel(len(bed.keys), bed.Live()...)
		rig.Report(b, "moves/object", float64(total(states(bed.Live())).Events)/float64(len(bed.keys)), 1.05)
	})
}
