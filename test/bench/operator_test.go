// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/knshard/knshard/test/internal/rig"
)

// These compare the sample operator under ctrlshard with a stock manager, at controller-runtime's default timing.

// operators starts n replicas under a new name.
func (bed *bed) operators(n int, args ...string) (group []*rig.Replica) {
	bed.started++
	id := fmt.Sprint("operator-", bed.started)
	for i := range n {
		group = append(group, bed.Operator(fmt.Sprint(id, "-", i), append([]string{"--id=" + id, "--default-timing", "--passive", "--journal=false"}, args...)...))
	}
	return group
}

const stockManager = "--stock"

// waitOperating waits until the group is level, and has reconciled as often as there are Widgets.
func (bed *bed) waitOperating(group []*rig.Replica) {
	bed.WaitLevel(len(bed.keys), group...)
	bed.waitReconciles(group)
}

func (bed *bed) waitReconciles(group []*rig.Replica) {
	rig.Eventually(bed.T, "every Widget is reconciled", func() error {
		if done := total(states(group, "counters")).Reconciles; done < int64(len(bed.keys)) {
			return fmt.Errorf("%d are", done)
		}
		return nil
	})
}

func BenchmarkOperatorCost(b *testing.B) {
	bed := newBed(b, rig.Options{})
	emptyHeap := func(ready string, args ...string) float64 {
		defer bed.stopAll()
		r := bed.operators(1, args...)[0]
		r.WaitForLog(ready)
		return measure(b, r).heap
	}
	emptyStock, emptySharded := emptyHeap("Starting workers", stockManager), emptyHeap("Synced rows")
	bed.grow(10_000)
	// A Widget grows at its first update, which would count against the later run.
	bed.churn(len(bed.keys), rate.Inf)
	cost := func(empty float64, n int, args ...string) figures {
		defer bed.stopAll()
		group := bed.operators(n, args...)
		bed.waitOperating(group)
		waitQuiet(b, group)
		before := total(states(group, "counters"))
		f := figures{"start-MB": float64(before.Bytes) / 1e6}
		for _, r := range group {
			heap := measure(b, r).heap
			f["whole-heap-MB"] = max(f["whole-heap-MB"], heap/1e6)
			f["heap-MB"] = max(f["heap-MB"], (heap-empty)/1e6)
		}
		const writes = 20 * churnRate
		before = total(states(group, "counters"))
		bed.churn(writes, churnRate)
		change := bed.since(before, writes, group)
		f["churn-MB"] = float64(change.Bytes) / 1e6
		f["lease-MB"] = float64(change.LeaseBytes) / 1e6
		f["cpu-s"] = change.CPU.Seconds()
		return f
	}
	bed.eachGate(func(gate rig.Gate) {
		for range *repeat {
			one, four := cost(emptyStock, 1, stockManager), cost(emptySharded, 4)
			publish(b, string(gate)+"/stock", one, nil)
			for ratio, unit := range map[string]string{"start/stock": "start-MB", "read/stock": "churn-MB", "heaviest/stock": "heap-MB", "whole-heaviest/stock": "whole-heap-MB"} {
				four[ratio] = four[unit] / one[unit]
			}
			publish(b, string(gate)+"/sharded", four, figures{"read/stock": 1.05, "heaviest/stock": 0.3})
		}
	})
}

// Each reconcile makes one request, of which a replica may make 50 a second.
func BenchmarkOperatorThroughput(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.payload = 0
	bed.grow(400)
	perSecond := func(n int, args ...string) float64 {
		defer bed.stopAll()
		group := bed.operators(n, append(args, "--pings", "--kube-api-qps=50", "--kube-api-burst=1")...)
		bed.waitOperating(group)
		before, began := total(states(group, "counters")), time.Now()
		rig.Sleep(b, 30*time.Second)
		return float64(total(states(group, "counters")).Reconciles-before.Reconciles) / time.Since(began).Seconds()
	}
	for range *repeat {
		one, four := perSecond(1, stockManager), perSecond(4)
		publish(b, "N=4", figures{"stock-per-s": one, "sharded-per-s": four, "sharded/stock": four / one, "3.8*stock/sharded": 3.8 * one / four}, figures{"3.8*stock/sharded": 1})
	}
}

// The time is from a SIGKILL until each of the victim's keys has begun a reconcile elsewhere. Stock's victim is its leader.
func BenchmarkOperatorCrash(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.grow(10_000)
	// Stock's time depends on where in its period the kill falls.
	const crashes = 6
	failover := func(turn int, args ...string) float64 {
		defer bed.stopAll()
		group := bed.operators(4, append(args, "--journal")...)
		if slices.Contains(args, stockManager) {
			bed.waitReconciles(group)
		} else {
			bed.waitOperating(group)
			bed.WaitQuiet()
		}
		victim := slices.MaxFunc(group, func(a, b *rig.Replica) int {
			return int(a.State("counters").Reconciles - b.State("counters").Reconciles)
		})
		keys := slices.Collect(maps.Keys(victim.State("versions").Versions))
		rig.Sleep(b, 5*time.Second+2*time.Second*time.Duration(turn)/crashes)
		killed := time.Now()
		victim.Kill()
		// Reading the journals would take the CPU from the replicas.
		rig.Sleep(b, 22*time.Second)
		return bed.WaitResumed(keys, killed, bed.Live()...).Seconds()
	}
	for range *repeat {
		f := figures{}
		for turn := range crashes {
			for name, took := range map[string]float64{"stock": failover(turn, stockManager), "sharded": failover(turn)} {
				f[name+"-mean-s"] += took / crashes
				f[name+"-longest-s"] = max(f[name+"-longest-s"], took)
			}
		}
		f["mean/stock"] = f["sharded-mean-s"] / f["stock-mean-s"]
		f["longest/stock"] = f["sharded-longest-s"] / f["stock-longest-s"]
		publish(b, "N=4", f, figures{"mean/stock": 1, "longest/stock": 1})
	}
}
