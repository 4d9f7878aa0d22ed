// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// BenchmarkTektonRollout replaces four of Tekton's own pods at default timings, while runs are
// submitted. It rolls them to new stock pods, then to sharded ones, and then goes back.
func BenchmarkTektonRollout(b *testing.B) {
	const replicas = 4
	// knative often puts several runs in a row in one bucket, so at one a second a bucket's whole pause can be missed.
	const interval = 200 * time.Millisecond
	for range *repeat {
		for _, kind := range []string{"Deployment", "StatefulSet"} {
			b.Run(kind, func(b *testing.B) {
				c := tekton.Start(b, noGate(), 28)
				c.SetTiming(time.Minute, 40*time.Second, retryPeriod, "buckets", fmt.Sprint(replicas))
				stock := c.Release
				if kind == "StatefulSet" {
					stock = stock.ByOrdinal(b)
				}
				sharded := stock.Overlay(b, "# - statefulset", "- statefulset")
				w := c.Deploy(stock, replicas)
				// This is the initial delay of the release's readiness probe.
				c.ProbeDelay = 5 * time.Second
				measure := func(unit string, do func()) {
					b.ReportMetric(c.WhileRunning(interval, do).Seconds(), unit)
				}
				measure("s-pause-at-rest", func() {})
				measure("s-pause-stock-to-stock", func() { w.Roll(stock) })
				measure("s-pause-to-sharded", func() { w.Roll(sharded); c.WaitShared() })
				measure("s-pause-back", func() {
					if kind == "Deployment" {
						w.Roll(stock)
						return
					}
					w.Stop()
					c.DeleteLeases()
					c.RemoveOverlay(sharded, stock)
					c.Deploy(stock, replicas)
				})
				outcomes := c.WaitEnded(0)
				wrong := tekton.Unexpected(outcomes)
				for _, outcome := range wrong {
					b.Log(outcome)
				}
				b.ReportMetric(float64(len(outcomes)), "runs")
				rig.Report(b, "wrong-outcomes", float64(len(wrong)), 0)
			})
		}
	}
}
