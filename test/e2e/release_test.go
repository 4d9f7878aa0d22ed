// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
)

func needRelease(t *testing.T) {
	t.Helper()
	if err := rig.MissingRelease(); err != nil {
		t.Skip(err)
	}
}

// Each direction is a rolling update with a surge of one, and has a crash half way.
// While both kinds run, every key has one owner, but the shares may be uneven.
func TestRollFromTheReleaseAndBack(t *testing.T) {
	t.Parallel()
	needRelease(t)
	released := rig.BuildSample(t, rig.Release)
	today := rig.BuildSample(t, rig.Today)
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(36), 1, rig.Busy)
	createChildren(c, keys)
	start := func(program string) {
		arg, probe := readiness(c)
		r := c.ReplicaOf(program, fmt.Sprint("replica-", len(c.Replicas)), "--leases", arg)
		rig.Eventually(t, r.Name+" is ready", probe)
	}
	// Deferred, so that a wait that times out does not hide an overlap.
	defer func() { c.CheckSafety(c.Replicas...) }()
	for range 3 {
		start(released)
	}
	c.WaitLevel(len(keys), c.Live()...)
	first := c.ListLeases(table.RoleTable)[0]

	for _, program := range []string{today, released} {
		for _, stop := range []func(*rig.Replica){(*rig.Replica).Stop, (*rig.Replica).Kill, (*rig.Replica).Stop} {
			start(program)
			stop(c.Live()[0])
			c.WaitResumed(keys, time.Now(), c.Live()...)
		}
		c.WaitLevel(len(keys), c.Live()...)
	}
	c.WaitExact(c.Live()...)
	if last := c.ListLeases(table.RoleTable)[0]; last.UID != first.UID {
		t.Errorf("the table was replaced: %v became %v", first, last)
	}
	for _, r := range c.Replicas {
		if strings.Contains(r.Log(), "unreadable") {
			t.Errorf("%s could not read what was stored", r.Name)
		}
	}
}

// The release's sample has the release's generated factories, and calls its API.
func TestCodeFromTheReleasedGeneratorRuns(t *testing.T) {
	t.Parallel()
	needRelease(t)
	program := rig.BuildUpgradedSample(t)
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(20), 1, rig.Busy)
	a, b := c.ReplicaOf(program, "a", "--leases"), c.ReplicaOf(program, "b", "--leases")
	c.WaitLevel(len(keys), a, b)
	c.WaitReconciled()
	c.WaitExact(a, b)
	a.Stop()
	c.WaitResumed(keys, time.Now(), b)
	c.CheckSafety(a, b)
}
