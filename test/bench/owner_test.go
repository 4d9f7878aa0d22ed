// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// BenchmarkOwnerStart starts Tekton on 1,500 finished PipelineRuns, with 3,000
// TaskRuns and 3,000 Pods, in one namespace.
func BenchmarkOwnerStart(b *testing.B) {
	c := tekton.Start(b, rig.Options{}, 1)
	c.SetConfig("config-observability", map[string]string{"runtime-profiling": "enabled"})
	emptyHeap, emptyRead := map[string]float64{}, map[string]float64{}
	for _, variant := range []string{byOwner, stock} {
		g := startTekton(c, variant, 1)
		if emptyHeap[variant], emptyRead[variant] = g.heap(0), g.read(0); variant == stock {
			c.Submit(0, 1500, "sequential")
			c.WaitEnded(0)
		}
		g.stop()
	}
	measure := func(variant string, n int) (heaviest, mean, read float64) {
		g := startTekton(c, variant, n)
		defer g.stop()
		for i := range n {
			heap := (g.heap(i) - emptyHeap[variant]) / 1e6
			heaviest, mean = max(heaviest, heap), mean+heap/float64(n)
		}
		return heaviest, mean, (g.sum(g.read)/float64(n) - emptyRead[variant]) / 1e6
	}
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		c.RestartServer(gate, func() {})
		for range *repeat {
			// Under stock every replica caches everything, so one stands for any number.
			whole, _, wholeRead := measure(stock, 1)
			for _, n := range []int{4, 8} {
				heaviest, mean, read := measure(byOwner, n)
				publish(b, fmt.Sprintf("N=%d/%s", n, gate), figures{
					"stock-heap-MB": whole, "heaviest-heap-MB": heaviest, "N*heaviest/stock": float64(n) * heaviest / whole,
					"N*mean/stock": float64(n) * mean / whole, "start-MB/replica": read, "lone-stock-start-MB": wholeRead,
				}, figures{"N*heaviest/stock": 1.6})
			}
		}
	}
}

// requests counts what passes a proxy, by its purpose.
type requests struct {
	mu     sync.Mutex
	counts map[string]float64
}

func (r *requests) count(_ http.ResponseWriter, req *http.Request) bool {
	purpose := "work"
	switch {
	case strings.Contains(req.URL.Path, "/leases"):
		purpose = "leases"
	case req.Method != http.MethodGet:
	case !strings.Contains(req.URL.Path, "/namespaces/"), strings.Contains(req.URL.Path, tekton.System):
		purpose = "caches"
	case strings.HasPrefix(req.URL.Query().Get("fieldSelector"), "metadata.name="):
		purpose = "read-through"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[purpose]++
	r.counts["all"]++
	return false
}

// take returns the counts, and starts again.
func (r *requests) take() (counts map[string]float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts, r.counts = r.counts, map[string]float64{}
	return counts
}

// startCounted starts a cluster of one namespace at knative's default timings.
// Replicas that are given the argument have their requests counted.
func startCounted(b *testing.B, gate rig.Gate, buckets int) (c *tekton.Cluster, counted *requests, argument string) {
	c, counted = tekton.Start(b, rig.Options{Gate: gate}, 1), &requests{counts: map[string]float64{}}
	c.SetTiming(time.Minute, 40*time.Second, retryPeriod, "buckets", fmt.Sprint(buckets))
	// Only the debug level tells of every reconcile.
	c.SetConfig("config-logging", map[string]string{"zap-logger-config": `{"level": "debug", "sampling": null}`})
	proxy := c.Proxy()
	proxy.Set(counted.count)
	return c, counted, proxy.Env
}

// reconcileEnded matches what knative logs for a key that was not skipped.
var reconcileEnded = regexp.MustCompile(`"Reconcile (succeeded|error|conflict)"|\(by request\)`)

const ownerRuns = 320

// inClusterOfItsOwn keeps the runs of one variant from burdening the next.
func inClusterOfItsOwn(b *testing.B, name string, measure func(*testing.B) figures) (f figures) {
	b.Run(name, func(b *testing.B) {
		f = measure(b)
		for unit, value := range f {
			rig.Report(b, unit, value, value)
		}
	})
	return f
}

// BenchmarkOwnerRuns has 320 runs of all shapes go through replicas that stay as they are.
func BenchmarkOwnerRuns(b *testing.B) {
	run := func(variant string, gate rig.Gate, n int) figures {
		return inClusterOfItsOwn(b, fmt.Sprintf("%s/N=%d/%s", variant, n, gate), func(b *testing.B) figures {
			c, counted, proxied := startCounted(b, gate, 1)
			g := &tektonGroup{c: c}
			for i := range n {
				g.replicas = append(g.replicas, c.Controller(fmt.Sprint(variant, "-", i), tektonArgument(variant), proxied))
			}
			for _, r := range g.replicas {
				r.WaitForLog(map[string]string{stock: "Started workers", byOwner: "Synced rows"}[variant])
			}
			counted.take()
			began, before := time.Now(), g.sum(g.read)
			c.Submit(0, ownerRuns, tekton.Shapes...)
			c.WaitEnded(0)
			g.waitIdle()
			f := figures{"s": time.Since(began).Seconds(), "read-MB/replica": (g.sum(g.read) - before) / 1e6 / float64(n)}
			for purpose, count := range counted.take() {
				f[purpose+"-requests"] = count
			}
			var most float64
			for _, r := range g.replicas {
				reconciles := float64(len(reconcileEnded.FindAllStringIndex(r.Log(), -1)))
				f["reconciles"], most = f["reconciles"]+reconciles, max(most, reconciles)
			}
			f["heaviest/mean"] = most * float64(n) / f["reconciles"]
			return f
		})
	}
	for range *repeat {
		one := run(stock, rig.GateOff, 1)
		for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
			f := run(byOwner, gate, 4)
			publish(b, "N=4/"+string(gate), figures{
				"heaviest/mean": f["heaviest/mean"], "requests/stock": f["all-requests"] / one["all-requests"],
				"own-requests/stock": ownRequests(f, one), "read/replica/stock": f["read-MB/replica"] / one["read-MB/replica"],
			}, figures{"heaviest/mean": 1.15, "requests/stock": 1.02, "own-requests/stock": 0.02})
		}
	}
}

// ownRequests returns the requests that sharding itself adds, over all of stock's.
// The rest are Tekton's, whose number depends on how events happen to fall together.
func ownRequests(sharded, stock figures) float64 {
	return (sharded["all-requests"] - sharded["work-requests"] - (stock["all-requests"] - stock["work-requests"])) / stock["all-requests"]
}

// BenchmarkOwnerScaling has the same runs go through replicas that join, leave and are killed.
func BenchmarkOwnerScaling(b *testing.B) {
	run := func(variant string, gate rig.Gate) figures {
		return inClusterOfItsOwn(b, fmt.Sprintf("%s/%s", variant, gate), func(b *testing.B) figures {
			c, counted, proxied := startCounted(b, gate, 4)
			began := time.Now()
			wrong := tekton.Unexpected(c.Scale(ownerRuns, func(string) {}, tektonArgument(variant), proxied))
			for _, outcome := range wrong {
				b.Log(outcome)
			}
			f := figures{"s": time.Since(began).Seconds(), "wrong-outcomes": float64(len(wrong))}
			for purpose, count := range counted.take() {
				f[purpose+"-requests"] = count
			}
			return f
		})
	}
	for range *repeat {
		one := run(stock, rig.GateOff)
		for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
			f := run(byOwner, gate)
			publish(b, string(gate), figures{"requests/stock": f["all-requests"] / one["all-requests"], "own-requests/stock": ownRequests(f, one)},
				figures{"requests/stock": 1.02, "own-requests/stock": 0.02})
		}
	}
}
