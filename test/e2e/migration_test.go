// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// readiness returns an argument for a replica, and a check of that replica's readiness probe.
func readiness(c *rig.Cluster) (arg string, probe func() error) {
	port := rig.FreePort(c.T)
	return "--probe-port=" + port, func() error {
		status, _, err := rig.Get(c.T.Context(), "http://127.0.0.1:"+port+"/readiness")
		if err != nil {
			return err
		}
		return equal(status, http.StatusOK)
	}
}

// ready starts a replica in lease mode, and waits for its readiness probe as a Deployment would.
func ready(c *rig.Cluster, name string, args ...string) (r *rig.Replica, probe func() error) {
	c.T.Helper()
	arg, probe := readiness(c)
	r = c.Leased(name, append(args, arg)...)
	rig.Eventually(c.T, name+" is ready", probe)
	return r, probe
}

// Both directions are a rolling update of two replicas with a surge of one.
func TestRollInFromStockAndBack(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod, "buckets", "2",
		"map-lease-prefix.sample.github.com.knshard.knshard.test.sample.widget.Reconciler", "Short")
	s := &scene{Cluster: c, keys: c.Populate(rig.Tenants(24), 1, rig.Busy)}
	stock := func(name string) *rig.Replica {
		r := c.Replica(name)
		r.WaitForLog("Started workers")
		return r
	}

	// The standby goes first, or stock would overlap with stock.
	leader := stock("stock-1")
	c.WaitResumed(s.keys, time.Now(), leader)
	s.holders = c.WaitExact(leader)
	standby := stock("stock-2")
	first, probe := ready(c, "sharded-1")
	standby.Stop()
	second, _ := ready(c, "sharded-2")
	c.WaitResumed(s.keys, time.Now().Add(rig.LeaseDuration), leader)
	s.stall(s.keys[0], 3500*time.Millisecond, false)
	leader.Stop()
	c.WaitLevel(len(s.keys), first, second)
	c.WaitResumed(s.keys, time.Now(), first, second)
	if guards := c.ListLeases(table.RoleGuard); len(guards) != 2 || guards[0].Name != "short.00-of-02" {
		t.Errorf("the guards are %v", guards)
	}

	back := stock("stock-3")
	c.WaitResumed(s.keys, time.Now().Add(3*rig.LeaseDuration+time.Second), first, second)
	s.holders = c.WaitExact(first, second)
	s.stall(s.keysOf(first)[0], 3*time.Second, false)
	first.Terminate()
	first.WaitForLog("Leaving")
	if probe() == nil {
		t.Error("a replica that is leaving is still ready")
	}
	first.Wait()
	s.holders = c.WaitExact(second)
	s.stall(s.keys[1], 3*time.Second, false)
	second.Stop()
	for _, l := range c.ListLeases(table.RoleGuard) {
		if table.Holder(&l) == table.Component("sample").GuardHolder() {
			t.Errorf("the last replica out did not release %s", l.Name)
		}
	}
	c.WaitResumed(s.keys, time.Now(), back)
	c.CheckSafety(c.Replicas...)
}

func TestEvenSharesAreReadDuringTheWaitForStock(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.SetTiming(12*time.Second, 8*time.Second, 2*time.Second)
	keys := c.Populate(rig.Tenants(40), 2, samplev1.WidgetSpec{})
	stock := c.Replica("stock", "--passive")
	c.WaitResumed(keys, stock.Started, stock)
	for _, name := range rig.Names("sharded-%d", 4) {
		ready(c, name, "--passive")
	}
	stock.Stop()

	sharded := c.Live()
	most := len(keys) / len(sharded) * 6 / 5
	rig.Eventually(t, "every Widget is cached", func() error {
		cached := 0
		for _, r := range sharded {
			cached += r.State().Widgets
		}
		return equal(cached, len(keys))
	})
	for _, r := range sharded {
		_, report, err := c.Bucket(r.Name)
		rig.Check(t, err)
		if !report.Waiting {
			t.Errorf("the wait of %s ended before the shares were read", r.Name)
		}
	}
	c.WaitResumed(keys, stock.Started, sharded...)
	c.WaitLevel(len(keys), sharded...)
	for _, r := range sharded {
		if read := int(r.State().Events); read > most {
			t.Errorf("%s has read %d Widgets, want at most %d", r.Name, read, most)
		}
	}
	c.CheckSafety(c.Replicas...)
}

func TestRollInFromOrdinalElection(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	c.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod, "buckets", "3")
	keys := c.Populate(rig.Tenants(40), 1, rig.Busy)
	pods := make([]*rig.Replica, 3)
	name := func(ordinal int) (string, []string) {
		pod := fmt.Sprint("set-", ordinal)
		return pod, []string{"STATEFUL_CONTROLLER_ORDINAL=" + pod, "STATEFUL_SERVICE_NAME=set"}
	}
	replace := func(ordinal int) {
		pods[ordinal].Stop()
		pod, env := name(ordinal)
		pods[ordinal], _ = ready(c, pod, env...)
	}
	for ordinal := range pods {
		pod, env := name(ordinal)
		pods[ordinal] = c.Replica(pod, env...)
	}
	c.WaitResumed(keys, time.Now(), pods...)

	replace(2)
	replace(1)
	// Sharded pods that did not wait would be at work by now.
	c.WaitResumed(slices.Collect(maps.Keys(rig.Runs(pods[0]))), time.Now().Add(2*rig.LeaseDuration), pods[0])
	c.CheckSafety(c.Replicas...)
	pods[2].WaitForLog(`"pods":["set-0"]`)
	newPlugin(t, c).shows("waits until these pods are sharded too: set-0")
	replace(0)
	c.WaitLevel(len(keys), pods...)
	c.WaitResumed(keys, time.Now(), pods...)

	// There are now fewer pods than buckets, and for a moment none.
	pods[2].Stop()
	pods[1].Stop()
	replace(0)
	c.WaitResumed(keys, time.Now(), pods[0])
	c.CheckSafety(c.Replicas...)
}
