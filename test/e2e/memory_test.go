// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
)

// memoryLimit fits over half of populateLarge's objects, but not all.
const memoryLimit = 80 << 20

var limited = fmt.Sprint("--memory-limit=", memoryLimit)

func TestWhatDoesNotFitWaits(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		gate rig.Gate
		key  string
	}{
		"gate on":  {rig.GateOn, "--by-uid=false"},
		"gate off": {rig.GateOff, "--by-uid=false"},
		"by owner": {rig.GateOn, "--by-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Gate: tc.gate})
			c.SetTiming(10*time.Second, 7*time.Second, time.Second)
			busy, total := populateLarge(c)
			args := []string{tc.key, "--passive", "--peaks", limited}
			c.ServeMetrics()
			first, status := c.Leased("a", args...), newPlugin(t, c)
			short := func() {
				t.Helper()
				status.shows("Full", "a has no memory left for it", "Replicas to add: 1.")
				waitForMetrics(t, first, "a replica is needed", is(1, "replicas_needed"), rose("rows_unowned"))
				waitForEvent(c, "a", "ShardNoRoom", "Replicas to add: 1")
				var own []string
				s := first.State("versions")
				for _, key := range busy {
					if s.Versions[key] != "" {
						own = append(own, key)
					}
				}
				if s.PeakHeap > memoryLimit || s.PeakChildren == int64(total-len(busy)) || s.Owned < total/3 {
					t.Errorf("over the limit, or idle: its heap reached %d bytes with %d large children, and it owns %d Widgets", s.PeakHeap, s.PeakChildren, s.Owned)
				}
				c.WaitResumed(own, time.Now(), first)
			}
			first.WaitForLog(`"replicasNeeded":1`)
			short()

			second := c.Leased("b", args...)
			c.WaitResumed(busy, time.Now(), first, second)
			first.WaitForLog("No key waits for memory")
			c.WaitExact(first, second)
			second.Kill()
			short()
			c.CheckSafety(first, second)
		})
	}
}

func TestOnlyTheContainersLimitParksKeys(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	busy, total := populateLarge(c)
	c.SetTiming(10*time.Second, 7*time.Second, time.Second)
	container := rig.NewContainer(t, memoryLimit)
	for name, args := range map[string][]string{"soft": {fmt.Sprint("GOMEMLIMIT=", memoryLimit)}, "unlimited": {"--unlimited", container.Arg}} {
		r := c.Leased(name, append(args, "--passive")...)
		c.WaitLevel(total, r)
		c.WaitResumed(busy, time.Now(), r)
		r.Stop()
	}

	r := c.Leased("resized", "--passive", container.Arg)
	r.WaitForLog(`"replicasNeeded":1`)
	container.Resize(1 << 30)
	c.WaitLevel(total, r)
	c.WaitResumed(busy, time.Now(), r)
	container.Resize(memoryLimit)
	rig.Eventually(t, "it is within the new limit", func() error {
		if s := r.State("gc"); s.Heap > memoryLimit*9/10 || s.Owned < total/3 {
			return fmt.Errorf("it has a heap of %d bytes, and owns %d Widgets", s.Heap, s.Owned)
		}
		return nil
	})
}

func TestPodWithNoRoomStopsTheRollout(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	busy, _ := populateLarge(c)
	stock := c.Replica("stock", "--passive")
	c.WaitResumed(busy, time.Now(), stock)

	container := rig.NewContainer(t, memoryLimit)
	probe, ready := readiness(c)
	first := c.Leased("first", "--passive", "--whole-children", container.Arg, probe)
	first.WaitForLog("the memory limit of 80 MiB leaves no room for a share")
	c.WaitResumed(busy, time.Now().Add(rig.LeaseDuration), stock)
	if ready() == nil || len(c.ListLeases(table.RoleBucket)) > 0 {
		t.Fatal("it is ready, or has joined")
	}

	container.Resize(1 << 30)
	rig.Eventually(t, "it is ready", ready)
	stock.Stop()
	c.WaitResumed(busy, time.Now(), first)
}
