// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

// clustered are sets of names that equal ranges would put on one replica.
var clustered = map[string][]string{"tenant": rig.Tenants(200), "team": rig.Names("team-%d", 100)}

// scaleOut goes from one replica to four, which differs from the configured
// number of buckets. It returns the time from their start to level.
func scaleOut(t rig.T, namespaces []string) (loads []int, took time.Duration) {
	c := rig.Start(t, rig.Options{})
	c.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod, "buckets", "2")
	spec := rig.Busy
	spec.Work.Duration, spec.Every.Duration = time.Second, time.Second
	keys := c.Populate(namespaces, 1, spec)
	args := []string{"--passive", "--threads=200"}
	c.WaitResumed(keys, time.Now(), c.Leased("a", args...))

	began := time.Now()
	for _, name := range []string{"b", "c", "d"} {
		c.Leased(name, args...)
	}
	loads = c.WaitLevel(len(keys), c.Replicas...)
	took = time.Since(began)
	c.WaitResumed(keys, time.Now(), c.Replicas...)
	c.CheckSafety(c.Replicas...)
	return loads, took
}

func TestLateReplicasLevelClusteredNames(t *testing.T) {
	t.Parallel()
	for name, namespaces := range clustered {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			loads, _ := scaleOut(t, namespaces)
			t.Log("loads:", loads)
		})
	}
}

func BenchmarkScaleOut(b *testing.B) {
	for name, namespaces := range clustered {
		b.Run(name, func(b *testing.B) {
			loads, took := scaleOut(b, namespaces)
			rig.Report(b, "lease-durations", took.Seconds()/rig.LeaseDuration.Seconds(), 5)
			rig.Report(b, "heaviest/mean", float64(slices.Max(loads)*len(loads))/float64(len(namespaces)), 1.15)
		})
	}
}

func TestColdStartDividesBeforeAnyoneCaches(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	total := len(c.Populate(rig.Tenants(100), 2, samplev1.WidgetSpec{}))
	for round, stop := range []func(*rig.Replica){(*rig.Replica).Terminate, (*rig.Replica).Kill, nil} {
		for i := range 4 {
			if i > 0 {
				rig.Sleep(t, 600*time.Millisecond)
			}
			c.Leased(fmt.Sprintf("round%d-%d", round, i), "--passive", "--peaks")
		}
		replicas := c.Live()
		c.WaitLevel(total, replicas...)
		var peaks []int64
		for _, r := range replicas {
			peaks = append(peaks, r.State().PeakWidgets)
		}
		if t.Logf("round %d: most ever cached: %v of %d", round, peaks, total); slices.Max(peaks) > int64(total/2) {
			t.Error("one cached more than half")
		}
		if stop != nil {
			for _, r := range replicas {
				stop(r)
			}
			for _, r := range replicas {
				r.Wait()
			}
		}
	}
	c.CheckSafety(c.Replicas...)
}

func TestDriftIsFollowed(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	total := len(c.Populate(rig.Tenants(40), 1, samplev1.WidgetSpec{}))
	a, b := c.Leased("a", "--passive"), c.Leased("b", "--passive")
	c.WaitLevel(total, a, b)
	teams := c.Populate(rig.Names("team-%d", 20), 3, samplev1.WidgetSpec{})
	c.WaitLevel(total+len(teams), a, b)

	c.Populate([]string{"giant"}, 200, samplev1.WidgetSpec{})
	c.WaitQuiet()
	c.WaitExact(a, b)["giant/w0"].WaitForLog(`"namespace":"giant"`)
	c.CheckSafety(a, b)
}

func TestUIDKeySpreadsOneNamespace(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate([]string{"one"}, 5000, samplev1.WidgetSpec{})
	for i := range 4 {
		c.Leased(fmt.Sprint("replica-", i), "--by-uid", "--passive")
	}
	t.Log("loads:", c.WaitLevel(len(keys), c.Replicas...))
	c.Replicas[0].Stop()
	t.Log("loads:", c.WaitLevel(len(keys), c.Live()...))
	c.WaitQuiet()
	holders := c.WaitExact(c.Live()...)
	c.WaitResumed(keys, time.Time{}, c.Live()...)

	gone := keys[:30]
	for _, key := range gone {
		rig.Check(t, c.DeleteWidget(key))
	}
	for _, key := range gone {
		rig.Eventually(t, "its owner observes the deletion of "+key, func() error { return positive(rig.Count(journal.Observed, holders[key])[key]) })
	}
	c.WaitExact(c.Live()...)
	observed, deleted := rig.Count(journal.Observed, c.Replicas...), rig.Count(journal.Deleted, c.Replicas...)
	for _, key := range gone {
		if observed[key] != 1 || deleted[key] != 1 {
			t.Errorf("the deletion of %s was handled %d times and observed %d times, want once", key, deleted[key], observed[key])
		}
	}
	c.CheckSafety(c.Replicas...)
}

func TestBytesAndWorkAreLevelled(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	namespaces := rig.Tenants(30)
	busy, large := c.Populate(namespaces[:4], 4, rig.Busy), c.PopulateAs("large", namespaces[26:], 1, rig.Sized(200_000))
	c.PopulateAs("small", namespaces, 2, rig.Sized(10))
	a := c.Leased("a", "--passive")
	a.WaitForLog("Synced rows")
	b := c.Leased("b", "--passive")
	rig.Eventually(t, "each has half of the busy Widgets, and of the large ones", func() error {
		held := b.State("versions").Versions
		count := func(keys []string) int {
			return len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return held[key] == "" }))
		}
		return errors.Join(equal(count(busy), len(busy)/2), equal(count(large), 2))
	})
	c.CheckSafety(a, b)
}
