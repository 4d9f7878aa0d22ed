// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/test/internal/rig"
)

func wantRefusal(t *testing.T, r *rig.Replica, want ...string) {
	t.Helper()
	if r.Wait() == 0 || len(rig.Runs(r)) > 0 {
		t.Errorf("%s: it exited cleanly, or reconciled first", r.Name)
	}
	for _, text := range want {
		if !strings.Contains(r.Log(), text) {
			t.Errorf("%s: the log lacks %q", r.Name, text)
		}
	}
}

func TestBadSelectorStopsTheProcess(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		for text, want := range map[string]string{
			"": "it is empty",
			"shardRange(object.metadata.name, '0x0', '0x1')": "character 12",
			strings.Repeat("(", 100_000):                     "parentheses nest",
		} {
			wantRefusal(t, c.Replica("bad", "--selector="+text), "invalid shard selector", want)
		}
	})
}

func TestBadSetUpIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate(rig.Tenants(1), 1, rig.Busy)
	for name, tc := range map[string]struct {
		args []string
		want string
	}{
		"both modes":         {[]string{"--selector=" + selector(t, sharding.UIDKey, 0, 1)}, "remove the selector"},
		"no Controllers":     {[]string{"--wrap=false"}, "no controller is wrapped"},
		"unwrapped handler":  {[]string{"--stray=handler"}, "is not wrapped was about to start"},
		"unwrapped sentinel": {[]string{"--stray=sentinel"}, "is not wrapped was about to"},
		"no primary type":    {[]string{"--by-uid", "--primary=false"}, "bucket.For"},
		"owner, no primary":  {[]string{"--by-owner", "--primary=false"}, "bucket.For"},
		"two keys":           {[]string{"--by-owner", "--by-uid"}, "one shard key"},
		"bad component":      {[]string{"--component=a_b"}, "cannot name Leases"},
		"limit with no unit": {[]string{"--memory-limit=512"}, "pass 512 << 20"},
		"limit and none":     {[]string{limited, "--unlimited"}, "remove one"},
		"bad drain limit":    {[]string{"--drain-limit=-1s"}, "must be positive"},
	} {
		wantRefusal(t, c.Leased(name, tc.args...), tc.want)
	}
	wantRefusal(t, c.Replica("set-2", "--shards=2"), "numbered from 0 to 1")

	noLeases := c.ServiceAccount("no-leases")
	grant(c, "no-leases", rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"configmaps", "widgets"}})
	wantRefusal(t, c.Leased("no rights", "KUBECONFIG="+noLeases), "forbidden", "grant this ServiceAccount get, list, watch")

	c.DeleteLeases()
	c.Leased("by namespace").WaitForLog("Synced rows")
	wantRefusal(t, c.Leased("by uid", "--by-uid"), "uses the shard key", "delete that Lease")
	wantRefusal(t, c.Leased("by owner", "--by-owner"), "uses the shard key", "delete that Lease")

	c.SetTiming(5*time.Second, 6*time.Second, time.Second)
	wantRefusal(t, c.Leased("bad timing"), "config-leader-election", "renew-deadline (6s) must be shorter than lease-duration (5s)")
}

// grant gives a ServiceAccount of the system namespace rights in all namespaces.
func grant(c *rig.Cluster, account string, rules ...rbacv1.PolicyRule) {
	c.T.Helper()
	meta, rbac := metav1.ObjectMeta{GenerateName: account}, c.Kube.RbacV1()
	role, err := rbac.ClusterRoles().Create(c.T.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	rig.Check(c.T, err)
	_, err = rbac.ClusterRoleBindings().Create(c.T.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: rig.SystemNamespace, Name: account}},
	}, metav1.CreateOptions{})
	rig.Check(c.T, err)
}
