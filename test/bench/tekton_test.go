// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// tektonGroup is replicas of Tekton, which is measured from outside.
type tektonGroup struct {
	c        *tekton.Cluster
	replicas []*rig.Replica
	ports    []string
}

// byOwner is the variant of lease mode under the owner key.
const byOwner = "owner"

func tektonArgument(variant string) string {
	return cmp.Or(map[string]string{stock: tekton.Stock, byOwner: tekton.ByOwner}[variant], "--shard-key=namespace")
}

func startTekton(c *tekton.Cluster, variant string, n int) *tektonGroup {
	g := &tektonGroup{c: c}
	c.SetTiming(time.Minute, 40*time.Second, retryPeriod, "buckets", fmt.Sprint(n))
	for i := range n {
		g.ports = append(g.ports, rig.FreePort(c.T))
		g.replicas = append(g.replicas, c.Controller(fmt.Sprint(variant, "-", i), tektonArgument(variant), "PROFILING_PORT="+g.ports[i]))
	}
	for _, r := range g.replicas {
		if r.WaitForLog("Started workers"); variant != stock {
			r.WaitForLog("Synced rows")
		}
	}
	g.waitIdle()
	return g
}

// waitIdle waits until the replicas have reconciled what they hold.
func (g *tektonGroup) waitIdle() {
	rig.Eventually(g.c.T, "the replicas are idle", func() error {
		before := g.sum(g.cpu)
		if rig.Sleep(g.c.T, time.Second); g.sum(g.cpu)-before > 0.1 {
			return errors.New("they are busy")
		}
		return nil
	})
}

func (g *tektonGroup) cpu(i int) float64 { return cpu(g.c.T, g.replicas[i].PID()) }
func (g *tektonGroup) read(i int) float64 {
	return procField(g.c.T, g.replicas[i].PID(), "io", "rchar:")
}
func (g *tektonGroup) resident(i int) float64 { return resident(g.c.T, g.replicas[i]) }

func (g *tektonGroup) heap(i int) float64 { return rig.Heap(g.c.T, g.ports[i]) }

func (g *tektonGroup) sum(figure func(int) float64) (sum float64) {
	for i := range g.replicas {
		sum += figure(i)
	}
	return sum
}

func (g *tektonGroup) stop() {
	for _, r := range g.replicas {
		r.Kill()
	}
	g.c.DeleteLeases()
}

// scaleToZero leaves the Leases in place.
func (g *tektonGroup) scaleToZero() {
	for _, r := range g.replicas {
		r.Terminate()
	}
	for _, r := range g.replicas {
		r.Wait()
	}
}

// BenchmarkTektonStart starts four replicas on 1,500 finished PipelineRuns, with
// 3,000 TaskRuns and 3,000 Pods, in 100 namespaces.
func BenchmarkTektonStart(b *testing.B) {
	const n = 4
	c := tekton.Start(b, rig.Options{}, 100)
	c.SetConfig("config-observability", map[string]string{"runtime-profiling": "enabled"})
	g := startTekton(c, stock, 1)
	emptyResident, emptyRead, emptyHeap := g.resident(0), g.read(0), g.heap(0)
	c.Submit(0, 1500, "sequential")
	c.WaitEnded(0)
	g.stop()

	for range *repeat {
		// Reconciling a finished run reads from the server too. A stock replica that
		// is alone does all of that, and one of four does a quarter.
		g := startTekton(c, stock, 1)
		alone := (g.read(0) - emptyRead) / 1e6
		g.stop()

		var one figures
		for _, variant := range []string{stock, leases, learning} {
			if variant == learning {
				c.RestartServer(rig.GateOff, func() {})
			}
			g := startTekton(c, variant, n)
			f := figures{
				"start-MB/replica": (g.sum(g.read)/n - emptyRead) / 1e6, "resident-MB/replica": g.sum(g.resident) / n / 1e6,
				"empty-resident-MB": emptyResident / 1e6, "start-cpu-s": g.sum(g.cpu),
			}
			for i := range n {
				f["heaviest-heap-MB"] = max(f["heaviest-heap-MB"], (g.heap(i)-emptyHeap)/1e6)
			}
			if variant == stock {
				one = f
			} else {
				// A report is published with a renewal.
				rig.Sleep(b, retryPeriod)
				g.scaleToZero()
				g = startTekton(c, variant, n)
				restart := (g.sum(g.read) - n*emptyRead) / 1e6
				f["restart/stock"], f["restart/lone-stock"] = restart/one["start-MB/replica"], restart/alone
			}
			g.stop()
			f["start/stock"], f["N*heaviest/stock"] = n*f["start-MB/replica"]/one["start-MB/replica"], n*f["heaviest-heap-MB"]/one["heaviest-heap-MB"]
			f["start/lone-stock"] = n * f["start-MB/replica"] / alone
			publish(b, "N=4/variant="+variant, f, map[string]figures{
				leases: {"N*heaviest/stock": 1.2, "restart/lone-stock": 1.3}, learning: {"N*heaviest/stock": 1.2},
			}[variant])
		}
		c.RestartServer(rig.GateOn, func() {})
	}
}

func BenchmarkTektonTraffic(b *testing.B)       { tektonTraffic(b, leases, rig.Options{}) }
func BenchmarkNoGateTektonTraffic(b *testing.B) { tektonTraffic(b, learning, noGate()) }

// tektonTraffic compares what one stock replica and four sharded ones read
// while 300 pipelines run, in 100 namespaces.
func tektonTraffic(b *testing.B, variant string, opts rig.Options) {
	const runs = 300
	c, submitted := tekton.Start(b, opts, 100), 0
	read := func(variant string, n int) (megabytes, seconds float64) {
		g := startTekton(c, variant, n)
		defer g.stop()
		began, before := time.Now(), g.sum(g.read)
		c.Submit(submitted, submitted+runs, "sequential")
		submitted += runs
		c.WaitEnded(0)
		g.waitIdle()
		return (g.sum(g.read) - before) / 1e6, time.Since(began).Seconds()
	}
	for range *repeat {
		f := figures{}
		f["stock-MB"], f["stock-s"] = read(stock, 1)
		f["sharded-MB"], f["sharded-s"] = read(variant, 4)
		f["read/stock"] = f["sharded-MB"] / f["stock-MB"]
		publish(b, "N=4/variant="+variant, f, figures{"read/stock": 1.15})
	}
}
