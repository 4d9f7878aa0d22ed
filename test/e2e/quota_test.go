// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
)

const quotaName = "few-leases"

func countLeases(c *rig.Cluster) corev1.ResourceList {
	n := len(c.ListLeases(""))
	return corev1.ResourceList{"count/leases.coordination.k8s.io": *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// fillQuota allows as many Leases as there are, and returns once the server refuses another.
func fillQuota(c *rig.Cluster) {
	t := c.T
	t.Helper()
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: quotaName}, Spec: corev1.ResourceQuotaSpec{Hard: countLeases(c)}}
	_, err := c.Kube.CoreV1().ResourceQuotas(rig.SystemNamespace).Create(t.Context(), quota, metav1.CreateOptions{})
	rig.Check(t, err)
	waitUntilQuotaIsFull(c)
}

func waitUntilQuotaIsFull(c *rig.Cluster) {
	c.T.Helper()
	rig.Eventually(c.T, "the quota refuses a Lease", func() error {
		recountQuota(c)
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "one-more"}}
		_, err := c.Leases().Create(c.T.Context(), lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return equal(strings.Contains(fmt.Sprint(err), "exceeded quota"), true)
	})
}

// recountQuota does the controller manager's part: the API server counts creations, but no deletion.
func recountQuota(c *rig.Cluster) {
	t := c.T
	t.Helper()
	quotas := c.Kube.CoreV1().ResourceQuotas(rig.SystemNamespace)
	quota, err := quotas.Get(t.Context(), quotaName, metav1.GetOptions{})
	rig.Check(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: countLeases(c)}
	_, err = quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	if !apierrors.IsConflict(err) {
		rig.Check(t, err)
	}
}

// waitToWorkUnderQuota waits until r has reconciled every key, and fails if it exits.
func waitToWorkUnderQuota(c *rig.Cluster, r *rig.Replica, keys []string) {
	c.T.Helper()
	rig.Eventually(c.T, r.Name+" reconciles every key", func() error {
		if !r.Running() {
			c.T.Fatalf("%s has exited", r.Name)
		}
		recountQuota(c)
		return equal(len(rig.Runs(r)), len(keys))
	})
}

func TestEndedBucketsAreClearedFromAFullQuota(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(12), 1, rig.Busy)
	first := c.Leased("first", "--passive")
	c.WaitResumed(keys, first.Started, first)
	first.Stop()
	if n := len(c.ListLeases(table.RoleBucket)); n != 1 {
		t.Fatalf("%d buckets are left, want the released one", n)
	}
	fillQuota(c)

	second := c.Leased("after-a-stop", "--passive")
	waitToWorkUnderQuota(c, second, keys)
	second.Kill()
	waitUntilQuotaIsFull(c)

	waitToWorkUnderQuota(c, c.Leased("after-a-kill", "--passive"), keys)
	c.CheckSafety(c.Replicas...)
}

func TestReplicaWaitsForRoomInAQuota(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(12), 1, rig.Busy)
	others := rig.Names("another-program-%d", 5)
	for _, name := range others {
		_, err := c.Leases().Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	fillQuota(c)

	arg, probe := readiness(c)
	r := c.Leased("a", "--passive", arg)
	r.WaitForLog(quotaName)
	for began := time.Now(); time.Since(began) < 2*rig.LeaseDuration; rig.Sleep(t, rig.RetryPeriod) {
		if !r.Running() {
			t.Fatal("it has exited")
		}
		if probe() == nil {
			t.Fatal("it is ready with no bucket")
		}
	}
	namesQuota := func(line string) bool { return strings.Contains(line, "quota") && strings.Contains(line, quotaName) }
	if !slices.ContainsFunc(strings.Split(r.Log(), "\n"), namesQuota) {
		t.Errorf("no line says that %s is a quota", quotaName)
	}

	// A Lease that the replica had removed would be NotFound here.
	for _, name := range others {
		rig.Check(t, c.Leases().Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	waitToWorkUnderQuota(c, r, keys)
	rig.Eventually(t, "it is ready", probe)
	for _, advice := range []string{"RBAC", "ServiceAccount"} {
		if strings.Contains(r.Log(), advice) {
			t.Errorf("the log blames %s", advice)
		}
	}
}
