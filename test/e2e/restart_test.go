// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestRestartInTheSamePod(t *testing.T) {
	t.Parallel()
	const lease = 20 * time.Second
	c := rig.Start(t, rig.Options{})
	c.SetTiming(lease, 14*time.Second, 2*time.Second)
	s := steadyIn(c, 2, "POD_UID=first")
	keys := s.keysOf(s.victim)

	s.victim.Kill()
	again := c.Leased("a", "POD_UID=first")
	again.WaitForLog("Synced rows")
	c.WaitResumed(keys, again.Started, again)

	// A StatefulSet's next pod has the same name, and the last one may still be running.
	next := c.Leased("a", "POD_UID=second")
	next.WaitForLog("Joined")
	c.WaitResumed(keys, time.Now().Add(2*time.Second), again)
	wantUndisturbed(t, again, s.Replicas[1])
	c.CheckSafety(c.Replicas...)

	c.Leased("c", "POD_UID=$(POD_UID)").WaitForLog("Ignoring POD_UID")
}
