// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestReplicasJoinAndLeave(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		keys := c.Populate(rig.Tenants(60), 1, rig.Busy)
		for _, name := range []string{"a", "b", "c"} {
			c.Leased(name)
			c.WaitLevel(len(keys), c.Replicas...)
			c.WaitResumed(keys, time.Now(), c.Replicas...)
		}
		c.Replicas[0].Stop()
		c.WaitLevel(len(keys), c.Live()...)
		c.WaitResumed(keys, time.Now(), c.Live()...)
		c.WaitReconciled()

		holders := c.WaitExact(c.Live()...)
		c.CheckSafety(c.Replicas...)
		mode := map[rig.Gate]string{rig.GateOn: "Filtering on the server", rig.GateOff: "Filtering in the client"}[gate]
		for _, r := range c.Live() {
			if s := r.State(); s.Children != s.Widgets || s.Watches["widgets"] != 1 {
				t.Errorf("%s has %d children for %d Widgets, and %d watches of Widgets", r.Name, s.Children, s.Widgets, s.Watches["widgets"])
			}
			if n := strings.Count(r.Log(), "Filtering "); n != 1 || !strings.Contains(r.Log(), mode) {
				t.Errorf("%s logged its mode %d times, want %q once", r.Name, n, mode)
			}
		}
		t.Log(len(slices.Collect(maps.Keys(holders))), c.Replicas[0].Log())
	})
}

func bothGates(t *testing.T, test func(*testing.T, rig.Gate)) {
	t.Parallel()
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		t.Run(string(gate), func(t *testing.T) {
			t.Parallel()
			test(t, gate)
		})
	}
}
