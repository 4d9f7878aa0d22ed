// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// These are the HPA's defaults of 15 s and 5 minutes, in proportion to the lease duration.
const (
	autoscalerPeriod = rig.LeaseDuration / 4
	stabilization    = 5 * rig.LeaseDuration
)

// autoscaler follows kn_shard_replicas_wanted by the HPA's rule for an external metric with an average of 1.
type autoscaler struct {
	c       *rig.Cluster
	args    []string
	running []*rig.Replica
	// recent has the recommendations within the stabilization window.
	recent []int
}

// wanted is the maximum of the replicas' values, or 0 if none has one.
func wanted(c *rig.Cluster) (most float64) {
	for _, r := range c.Live() {
		metrics, _ := r.Scrape(c.T.Context())
		value, _ := metrics.Sum("replicas_wanted")
		most = max(most, value)
	}
	return most
}

func (a *autoscaler) sync() {
	const tolerance = 0.1
	present := len(a.running)
	recommended := present
	if value := wanted(a.c); value > 0 && math.Abs(value/float64(present)-1) > tolerance {
		recommended = int(value)
	}
	a.recent = append(a.recent[max(len(a.recent)-int(stabilization/autoscalerPeriod), 0):], recommended)
	a.scale(max(recommended, min(present, slices.Max(a.recent))))
}

// scale stops the newest replicas first, as a ReplicaSet does.
func (a *autoscaler) scale(n int) {
	for len(a.running) < n {
		a.running = append(a.running, a.c.Leased(fmt.Sprint("pod-", len(a.c.Replicas)), a.args...))
	}
	for _, r := range a.running[n:] {
		r.Terminate()
	}
	a.running = a.running[:n]
}

// settle runs until the number has stood for longer than the autoscaler would put a change off, and returns each that there has been.
func (a *autoscaler) settle(reached func(int) bool) []int {
	steps, since := []int{len(a.running)}, time.Now()
	rig.Eventually(a.c.T, "the number of replicas has settled", func() error {
		rig.Sleep(a.c.T, autoscalerPeriod/2)
		a.sync()
		if n := len(a.running); n != steps[len(steps)-1] {
			steps = append(steps, n)
			since = time.Now()
		}
		if !reached(len(a.running)) || time.Since(since) < 2*stabilization {
			return fmt.Errorf("it has been %v", steps)
		}
		return nil
	})
	return steps
}

// working returns a Widget whose reconciles take that long, a second apart.
func working(d time.Duration) samplev1.WidgetSpec {
	return samplev1.WidgetSpec{Work: metav1.Duration{Duration: d}, Every: metav1.Duration{Duration: time.Second}}
}

func TestAutoscalerSettles(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.ServeMetrics()
	keys := c.Populate(rig.Tenants(20), 1, working(20*time.Millisecond))
	a := &autoscaler{c: c, args: []string{"--passive", "--threads=2"}}
	a.scale(1)
	waitForMetrics(t, a.running[0], "one replica is enough", is(1, "replicas_wanted"), rose("strain"))
	setWork := func(work string) {
		rig.Parallel(t, len(keys), func(i int) error { return c.PatchWidget(keys[i], `{"spec":{"work":"`+work+`"}}`) })
	}

	// That is 3.3 workers, which are 55% of three replicas'.
	setWork("200ms")
	up := a.settle(func(n int) bool { return n > 1 })
	if last := up[len(up)-1]; !slices.IsSorted(up) || last < 3 || last > 4 {
		t.Errorf("with more work, the replicas went %v", up)
	}
	setWork("20ms")
	down := a.settle(func(n int) bool { return n == 1 })
	t.Logf("up %v, and down %v", up, down)
	slices.Reverse(down)
	if !slices.IsSorted(down) {
		t.Error("they have flapped on the way down")
	}
	c.CheckSafety(c.Replicas...)
}

func TestWhatMakesMoreReplicasWanted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.ServeMetrics()
	status := newPlugin(t, c)
	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	sum := func(m rig.Metrics, name string) float64 {
		value, _ := m.Sum(name)
		return value
	}

	// Each change costs a request, so the rate limit is near while the workers are idle.
	r := c.Leased("rate", "--kube-api-qps=10", "--kube-api-burst=50")
	c.WaitReconciled()
	changes := 0
	for ticks := time.Tick(time.Second / 9); wanted(c) < 2; changes++ {
		<-ticks
		rig.Check(t, c.PatchWidget(keys[changes%len(keys)], fmt.Sprintf(`{"spec":{"payload":"%d"}}`, changes)))
		if changes > 1000 {
			t.Fatal("the rate limit calls for no replica")
		}
	}
	if m := waitForMetrics(t, r, "it answers"); sum(m, "busy_workers") > 8 {
		t.Errorf("%v of 16 workers are busy, so this shows nothing", sum(m, "busy_workers"))
	}
	r.Stop()

	r = c.Leased("memory", "--passive", limited)
	for m, batch := waitForMetrics(t, r, "one is enough", is(1, "replicas_wanted")), 0; sum(m, "replicas_wanted") < 2; batch++ {
		createChildrenOfSize(c, c.PopulateAs(fmt.Sprint("large", batch, "-"), rig.Tenants(20), 1, samplev1.WidgetSpec{}), 300_000)
		m = waitForMetrics(t, r, "it has reported those", func(m rig.Metrics) error {
			if sum(m, "parked_bytes") > 0 {
				t.Fatal("keys wait for room before a replica is wanted")
			}
			return equal(sum(m, "cached_bytes") > float64(batch+1)*20*300_000, true)
		})
	}
	status.shows("Replicas wanted: 2 (2 for the memory, 1 for the work).", "Every row is owned")
	r.Stop()

	r = c.Leased("burst", "--passive", "--threads=2")
	waitForMetrics(t, r, "it is idle", is(1, "replicas_wanted"), is(0, "backlog"), is(0, "backlog_wait_seconds"))
	c.Populate([]string{"burst"}, 60, working(300*time.Millisecond))
	waitForMetrics(t, r, "one namespace saturates it, and keys wait", func(m rig.Metrics) error {
		if n := sum(m, "replicas_wanted"); n > 1 {
			t.Fatalf("%v replicas are wanted for one namespace", n)
		}
		wait := sum(m, "backlog_wait_seconds")
		return equal(sum(m, "strain") > 0.9 && sum(m, "backlog") > 40 && wait > 6 && wait < 12, true)
	})
	status.shows("Behind: burst has")
	if text := status.output("status", inSystem); !strings.Contains(text, "Replicas wanted: 1 ") {
		t.Errorf("the status is:\n%s", text)
	}
}
