// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/eventing"
	"github.com/knshard/knshard/test/internal/rig"
)

// BenchmarkControllerHeap compares four replicas of eventing-controller with one stock replica. The other programs stay stock.
func BenchmarkControllerHeap(b *testing.B) {
	const replicas = 4
	r := newRun(b, eventing.Options{Gate: rig.GateOff, Mode: eventing.Stock, Namespaces: 200})
	r.SetConfig("config-observability", map[string]string{"runtime-profiling": "enabled"})
	r.Add(1)
	r.WaitAdmitting()
	emptySharded := r.heaps(eventing.Sharded, 1)[0]
	emptyStock := r.heaps(eventing.Stock, 1)[0]

	r.createTenants()
	r.change()
	rig.EventuallyWithin(b, 20*time.Minute, "the tenants' objects are as they should be", func() error {
		return errors.Join(r.failures(stored)...)
	})
	stock := r.heaps(eventing.Stock, 1)[0] - emptyStock
	for _, mode := range []eventing.Mode{eventing.Sharded, eventing.ShardedDucks} {
		b.Run(string(mode), func(b *testing.B) {
			heaps := r.heaps(mode, replicas)
			b.ReportMetric(stock/1e6, "stock-heap-MB")
			b.ReportMetric((slices.Min(heaps)-emptySharded)/stock, "lightest/stock")
			rig.Report(b, "heaviest/stock", (slices.Max(heaps)-emptySharded)/stock, map[eventing.Mode]float64{eventing.Sharded: 1, eventing.ShardedDucks: 0.35}[mode])
			for _, pod := range r.Controller.Pods {
				_, report, err := r.Bucket(pod.Name)
				rig.Check(b, err)
				b.Logf("%s has %d objects, keeps %v whole, and borrows %+v", pod.Name, report.Objects(), report.Whole, report.Borrowed)
			}
		})
	}
}

// heaps replaces the controller's replicas, and measures the new ones once they are idle.
func (r *run) heaps(mode eventing.Mode, n int) (heaps []float64) {
	r.Replace(r.Controller, mode, n)
	if n > 1 {
		r.WaitDivided(r.Controller)
	}
	for _, pod := range r.Controller.Pods {
		rig.Eventually(r.T, pod.Name+" is idle", func() error {
			before := strings.Count(pod.Log(), "Reconcile ")
			if rig.Sleep(r.T, 5*time.Second); before == 0 || strings.Count(pod.Log(), "Reconcile ") != before {
				return fmt.Errorf("it has had %d reconciles", before)
			}
			return nil
		})
		heaps = append(heaps, rig.Heap(r.T, pod.ProfilingPort))
	}
	return heaps
}
