// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
)

// The benchmarks in this file have replicas wait for a lease duration, in which they can read what they will gain.

const takeoverLease = 30 * time.Second

func (bed *bed) takeoverTiming() {
	bed.SetTiming(takeoverLease, 20*time.Second, 5*time.Second)
}

// BenchmarkKillBySize kills one of three replicas, and measures until work has resumed in each of its namespaces.
func BenchmarkKillBySize(b *testing.B) {
	targets := figures{"s-to-resume": takeoverLease.Seconds() + 2}
	bySize(b, 0, []int{1000, 100_000}, func(b *testing.B, bed *bed) {
		bed.eachGate(func(gate rig.Gate) { publish(b, string(gate), bed.killOne(), targets) })
	})
}

func (bed *bed) killOne() figures {
	bed.takeoverTiming()
	victim := bed.journalled()
	peers := []*rig.Replica{bed.journalled(), bed.journalled()}
	bed.WaitLevel(len(bed.keys), bed.Live()...)
	bed.WaitQuiet()
	waitQuiet(bed.T, bed.Live())
	probes := map[string]string{}
	for key := range victim.State("versions").Versions {
		probes[namespaceOf(key)] = key
	}

	// The peers wait longest for a replica that dies just after a renewal.
	bed.waitForRenewal(victim)
	killed := time.Now()
	victim.Kill()
	// A change goes before the backlog, whose length is not what is measured.
	rig.Sleep(bed.T, takeoverLease-2*time.Second)
	keys := slices.Collect(maps.Values(probes))
	rig.Parallel(bed.T, len(keys), func(i int) error { return bed.TouchWidget(keys[i]) })
	// Reading the journals would take CPU from the peers.
	rig.Sleep(bed.T, 5*time.Second)

	var took time.Duration
	rig.Eventually(bed.T, "work has resumed in each namespace", func() error {
		first := firstReconciles(killed, peers)
		for namespace := range probes {
			after, ok := first[namespace]
			if !ok {
				return fmt.Errorf("it has not in %s", namespace)
			}
			took = max(took, after)
		}
		return nil
	})
	return figures{"s-to-resume": took.Seconds()}
}

func namespaceOf(key string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace
}

func (bed *bed) waitForRenewal(r *rig.Replica) {
	before, _, err := bed.Bucket(r.Name)
	rig.Check(bed.T, err)
	rig.Eventually(bed.T, r.Name+" renews", func() error {
		now, _, err := bed.Bucket(r.Name)
		if err == nil && now.ResourceVersion == before.ResourceVersion {
			return errors.New("it has not")
		}
		return err
	})
}

// firstReconciles returns how long after since each namespace had a reconcile.
func firstReconciles(since time.Time, replicas []*rig.Replica) map[string]time.Duration {
	first := map[string]time.Duration{}
	for _, r := range replicas {
		for _, e := range r.Journal() {
			after := e.Time.Sub(since)
			if e.Event != journal.Start || after < 0 {
				continue
			}
			namespace := namespaceOf(e.Key)
			if earlier, ok := first[namespace]; !ok || after < earlier {
				first[namespace] = after
			}
		}
	}
	return first
}

// BenchmarkFirstRollout goes from stock to four sharded replicas, with 16 MB of objects and with 300 MB.
// A share is a quarter of what stock has read.
func BenchmarkFirstRollout(b *testing.B) {
	targets := figures{"s-pause": takeoverLease.Seconds() + 3, "most-bytes/share": 1.2, "most-objects/share": 1.2}
	bySize(b, 16_000, []int{1000, 19_000}, func(b *testing.B, bed *bed) {
		busy := bed.addBusy()
		bed.eachGate(func(gate rig.Gate) { publish(b, string(gate), bed.rollOut(busy), targets) })
	})
}

func (bed *bed) rollOut(busy []string) figures {
	const replicas = 4
	// This is the initial delay of a readiness probe.
	const probeDelay = 5 * time.Second
	bed.takeoverTiming()
	leader := bed.Replica("stock", "--passive", "--threads=48")
	bed.waitWorkedOff(leader, 1)
	whole := leader.State("counters")

	// Stock's standbys do nothing, so only its leader runs. That is the last to go, and
	// goes before the last sharded replica starts, as when one pod may be unavailable.
	var sharded []*rig.Replica
	for range replicas - 1 {
		r := bed.journalled()
		bed.WaitJoined(r)
		rig.Sleep(bed.T, probeDelay)
		sharded = append(sharded, r)
	}
	stopped := time.Now()
	leader.Stop()
	sharded = append(sharded, bed.journalled())
	rig.Sleep(bed.T, takeoverLease)
	bed.WaitLevel(len(bed.keys)+len(busy), sharded...)
	bed.WaitResumed(busy, time.Now(), sharded...)

	f := figures{"s-pause": rig.LongestPause(busy, stopped, time.Now(), append(sharded, leader)...).Seconds()}
	bytes := func(s stats.State) float64 { return float64(s.Bytes - s.LeaseBytes) }
	for _, s := range states(sharded, "counters") {
		f["most-bytes/share"] = max(f["most-bytes/share"], replicas*bytes(s)/bytes(whole))
		f["most-objects/share"] = max(f["most-objects/share"], replicas*float64(s.Events)/float64(whole.Events))
	}
	return f
}
