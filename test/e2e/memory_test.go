// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

// memoryLimit fits over half of populateLarge's objects, but not all.
const memoryLimit = 100 << 20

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
			args := []string{tc.key, "--passive", "--peaks", "GOMEMLIMIT=100MiB"}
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

func TestMemoryLimitCanBeIgnored(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	_, total := populateLarge(c)
	c.SetTiming(time.Minute, 40*time.Second, 10*time.Second)
	c.WaitLevel(total, c.Leased("a", "--passive", "--unlimited", fmt.Sprint("GOMEMLIMIT=", memoryLimit)))
}
