// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

func TestOperatorsOptions(t *testing.T) {
	t.Parallel()
	s := newPeerScene(rig.Start(t, rig.Options{}))
	proxy := s.Proxy()
	proxy.Set(func(_ http.ResponseWriter, req *http.Request) bool {
		if rig.IsLeaseWrite(req) && !strings.HasSuffix(req.UserAgent(), "elector") {
			t.Errorf("a Lease was written by %s", req.UserAgent())
		}
		return false
	})
	a := s.Operator("a", "--passive", "--with=peers,options", proxy.Env)
	b := s.Operator("b", "--passive", "--with=peers,options")
	s.waitDivided()
	newPlugin(t, s.Cluster).shows("secrets")
	for _, r := range s.Replicas {
		rig.Check(t, equal(askPeer(t, r, "")["roles"], strconv.Itoa(r.State().Widgets)))
	}
	if guard := s.ListLeases("guard"); len(guard) != 1 || guard[0].Labels["team"] != "sample" {
		t.Errorf("stock's Lease is %v", guard)
	}

	// An informer that was removed holds no key back, and starts again at the next read.
	s.link()
	if fault := a.Fetch("/remove"); len(fault) > 0 {
		t.Errorf("%s", fault)
	}
	a.WaitForLog("A sharded informer was stopped")
	s.set("lazy", "second")
	b.Stop()
	s.changeAll("third")
	s.CheckSafety(a, b)
}

func TestOperatorWithRightsInItsNamespacesOnly(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		mine := rig.Tenants(4)
		keys := c.Populate(mine, 3, rig.Busy)
		ignored := c.Populate([]string{"ignored"}, 1, rig.Busy)
		for _, namespace := range append(mine, rig.SystemNamespace) {
			_, err := c.Kube.RbacV1().RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: "sample"},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: rig.SystemNamespace, Name: "sample"}},
			}, metav1.CreateOptions{})
			rig.Check(t, err)
		}
		// With an informer for each namespace there is no one store to describe.
		args := []string{"--with=namespaces", "--describe-caches=false", "KUBECONFIG=" + c.ServiceAccount("sample")}
		a, b := c.Operator("a", args...), c.Operator("b", args...)
		rig.Eventually(t, "both have keys", func() error {
			now := time.Now()
			c.WaitResumed(keys, now, a, b)
			return equal(len(runners(keys, now, a, b)), 2)
		})
		a.Stop()
		c.WaitResumed(keys, time.Now(), b)
		if names := runners(ignored, time.Time{}, a, b); len(names) > 0 {
			t.Errorf("%v reconciled outside the cache's namespaces", names)
		}
		c.CheckSafety(a, b)
	})
}

func TestOperatorsLeaderReconcilesNothingOnAStaleCache(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	key := c.Populate(rig.Tenants(1), 1, samplev1.WidgetSpec{})[0]
	proxy := c.Proxy()
	a := c.Operator("a", "--with=leader", proxy.Env)
	c.WaitReconciled()
	waitForLeader(c)
	proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasSuffix(req.URL.Path, "/widgets") && rig.Refuse(w, apierrors.NewServiceUnavailable("down"))
	})
	a.WaitForLog("A cache is stale")
	put(c, "v1", "Secret", key, nil, nil)
	a.WaitForLog(`] cannot catch up with the API server`)
	if len(runners([]string{"no-for:" + key}, time.Time{}, a)) > 0 {
		t.Error("it reconciled on a stale cache")
	}
	proxy.Switch(nil)
	c.WaitResumed([]string{"no-for:" + key}, time.Time{}, a)
	// As under stock, it leads throughout.
	rig.Check(t, equal(len(rig.Runs(a)["leader"]), 1))
	a.Stop()
}
