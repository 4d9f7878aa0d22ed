// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/journal"
)

func TestDeletedGuardStopsNoWork(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	p := newPlugin(t, s.Cluster)
	demoted := rig.Count(journal.Demoted, s.Replicas...)
	guard := s.ListLeases(table.RoleGuard)[0]
	rig.Check(t, s.Leases().Delete(t.Context(), guard.Name, metav1.DeleteOptions{}))

	// The status is read from the deletion until a wait for stock would have ended.
	var back time.Time
	rig.Eventually(t, "the guard has been back for a lease duration", func() error {
		status, _, err := p.run("status", inSystem, "--check")
		if err != nil || strings.Contains(strings.ToLower(status), "stock") {
			t.Fatalf("the status blames stock, or its check fails: %v\n%s", err, status)
		}
		lease, err := s.Leases().Get(t.Context(), guard.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if back.IsZero() {
			back = time.Now()
		}
		if time.Since(back) < rig.LeaseDuration {
			return errors.New("it has not")
		}
		return equal(table.Holder(lease), table.Holder(&guard))
	})
	s.WaitResumed(s.keys, time.Now(), s.Replicas...)
	if diff := cmp.Diff(demoted, rig.Count(journal.Demoted, s.Replicas...)); diff != "" {
		t.Errorf("demotions (-before +after):\n%s", diff)
	}
	wantUndisturbed(t, s.Replicas...)
	s.CheckSafety(s.Replicas...)
}

// A stock replica waits for as long as the Lease states, so that is the pause.
func TestStockFollowsACrashAsItFollowsItsOwn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(24), 1, rig.Busy)
	c.WaitLevel(len(keys), c.Leased("a", "--passive"), c.Leased("b", "--passive"))
	c.WaitResumed(keys, time.Now(), c.Replicas...)
	for _, r := range c.Replicas {
		r.Kill()
	}
	guard := c.ListLeases(table.RoleGuard)[0]
	if stated := table.Duration(&guard); stated != rig.LeaseDuration {
		t.Errorf("%s keeps stock out for %v, want %v", guard.Name, stated, rig.LeaseDuration)
	}
	stock := c.Replica("stock", "--passive")
	c.WaitResumed(keys, stock.Started, stock)
	c.CheckSafety(c.Replicas...)
}
