// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// peerKinds has the type that the sample operator reads in each of its ways. It watches all but the lazy one.
var peerKinds = map[string][2]string{
	"typed": {"v1", "Secret"}, "unstructured": {"v1", "ServiceAccount"}, "metadata": {"v1", "LimitRange"}, "api-reader": {"v1", "ResourceQuota"},
	"index": {"rbac.authorization.k8s.io/v1", "Role"}, "namespaces": {"networking.k8s.io/v1", "NetworkPolicy"}, "lazy": {"policy/v1", "PodDisruptionBudget"},
}

// peerScene has a Widget in each of some namespaces, whose peer is in the namespace opposite.
type peerScene struct {
	*rig.Cluster
	namespaces, keys []string
	// values are what each way is to read.
	values map[string]string
}

func newPeerScene(c *rig.Cluster) *peerScene {
	s := &peerScene{Cluster: c, namespaces: rig.Tenants(12), values: map[string]string{}}
	s.keys = c.Populate(s.namespaces, 1, samplev1.WidgetSpec{})
	for way := range peerKinds {
		s.set(way, "first")
	}
	return s
}

func (s *peerScene) set(way, value string) {
	for _, namespace := range s.namespaces {
		put(s.Cluster, peerKinds[way][0], peerKinds[way][1], namespace+"/peer", map[string]string{"value": value}, nil)
	}
	if way == "typed" {
		value = strings.ToUpper(value) // That is the cache's transform.
	}
	s.values[way] = value
}

func (s *peerScene) waitCopied(what string) {
	s.T.Helper()
	rig.Eventually(s.T, what+" has reached every Widget", func() error {
		for key, w := range s.Widgets() {
			if diff := cmp.Diff(s.values, w.Annotations); diff != "" {
				return fmt.Errorf("%s has (-want +got):\n%s", key, diff)
			}
		}
		return nil
	})
}

// waitDivided does not ask for level numbers of Widgets, since the server's own Roles count too.
func (s *peerScene) waitDivided() {
	for _, r := range s.Replicas {
		rig.Eventually(s.T, r.Name+" has a share", func() error { return positive(r.State().Widgets - 1) })
	}
	s.WaitQuiet()
	s.WaitExact(s.Replicas...)
}

// link gives the Widgets their peers.
func (s *peerScene) link() {
	for i, key := range s.keys {
		rig.Check(s.T, s.PatchWidget(key, fmt.Sprintf(`{"spec":{"peer":"%s/peer"}}`, s.namespaces[(i+6)%12])))
	}
	s.waitCopied("the first value")
}

// changeAll takes one way at a time, since any change has a reconcile read them all.
func (s *peerScene) changeAll(value string) {
	for way := range peerKinds {
		if way != "lazy" {
			s.set(way, value)
			s.waitCopied("a change for the way " + way)
		}
	}
}

func askPeer(t *testing.T, r *rig.Replica, query string) (values map[string]string) {
	t.Helper()
	rig.Check(t, json.Unmarshal(r.Fetch("/peer?"+query), &values))
	return values
}

func TestOperatorReadsAsStockDoes(t *testing.T) {
	bothVersions(t, func(t *testing.T, c *rig.Cluster, start func(string, ...string) *rig.Replica) {
		s := newPeerScene(c)
		c.ServeMetrics()
		for _, name := range []string{"a", "b", "c"} {
			start(name, "--passive", "--with=peers")
		}
		s.waitDivided()
		for _, r := range c.Replicas {
			if objects, _ := waitForMetrics(t, r, "nothing is borrowed yet", is(0, "borrowed_objects")).Sum("objects", "resource", "serviceaccounts"); objects >= 12 {
				t.Errorf("%s has all %v ServiceAccounts", r.Name, objects)
			}
		}

		s.link()
		s.changeAll("second")
		for _, r := range c.Replicas {
			waitForMetrics(t, r, "only namespaces are borrowed", rose("borrowed_objects"), is(0, "borrowed_whole"))
		}

		// The map function of a PodTemplate reads a Secret, which leads to a Widget. All three are on different replicas.
		for i, key := range s.keys {
			between := s.namespaces[(i+4)%12] + "/between"
			put(c, "v1", "Secret", between, nil, map[string]string{"next": key})
		}
		rig.Eventually(t, "the Secrets are cached", func() error {
			cached := 0.0
			for _, r := range c.Replicas {
				objects, _ := waitForMetrics(t, r, "it answers").Sum("objects", "resource", "secrets")
				cached += objects
			}
			return equal(cached, 24)
		})
		since := time.Now()
		for i := range s.keys {
			put(c, "v1", "PodTemplate", s.namespaces[(i+8)%12]+"/pointer", nil, map[string]string{"next": s.namespaces[(i+4)%12] + "/between"})
		}
		c.WaitResumed(prefixed("peers:", s.keys), since, c.Replicas...)

		c.Replicas[0].Stop()
		s.changeAll("third")

		// A webhook's reads are right too, and the cache's field selector leaves this Secret out.
		_, err := c.Kube.CoreV1().Secrets(s.namespaces[0]).Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "unselected", Labels: map[string]string{"value": "x"}}, Type: "example.com/other",
		}, metav1.CreateOptions{})
		rig.Check(t, err)
		for _, r := range c.Live() {
			for _, namespace := range s.namespaces {
				rig.Eventually(t, "a webhook reads what a reconcile does", func() error { return equal(cmp.Diff(s.values, askPeer(t, r, "key="+namespace+"/peer")), "") })
			}
			rig.Check(t, equal(askPeer(t, r, "key="+s.namespaces[0]+"/unselected")["typed"], ""))
			rig.Check(t, equal(askPeer(t, r, "")["roles"], "12"))
		}
		c.CheckSafety(c.Replicas...)
	})
}

func TestOperatorOnASlowAndFlakyServer(t *testing.T) {
	t.Parallel()
	s := newPeerScene(rig.Start(t, rig.Options{Gate: rig.GateOff}))
	proxy := s.Proxy()
	for _, name := range []string{"a", "b"} {
		// A stock manager too exits if its first requests fail.
		s.Operator(name, "--with=peers", "--default-timing", proxy.Env).WaitForLog("Starting EventSource")
	}
	proxy.Set(rig.Chain(rig.Delay(10*time.Millisecond, 200*time.Millisecond), rig.Scatter(0.1, apierrors.NewServiceUnavailable("busy"))))
	s.link()
	s.waitDivided()
	s.changeAll("second")
	s.Replicas[0].Stop()
	s.changeAll("third")
	s.WaitReconciled()
	s.CheckSafety(s.Replicas...)
}

func TestOperatorsListFailsWhereItCannotBeAnswered(t *testing.T) {
	t.Parallel()
	s := newPeerScene(rig.Start(t, rig.Options{}))
	proxy := s.Proxy()
	a := s.Operator("a", "--passive", "--with=peers", proxy.Env)
	s.Operator("b", "--passive", "--with=peers")
	s.waitDivided()
	ofRoles := func(req *http.Request) bool { return rig.IsList(req, "roles") }
	for _, tc := range []struct {
		rule        rig.Rule
		query, want string
	}{
		{func(w http.ResponseWriter, _ *http.Request) bool {
			return rig.Refuse(w, apierrors.NewBadRequest("out of order"))
		}, "", "out of order"},
		{rig.Delay(8*time.Second, 8*time.Second), "timeout=1s", "deadline exceeded"},
	} {
		proxy.Switch(rig.When(ofRoles, tc.rule))
		rig.Eventually(t, "a List fails with "+tc.want, func() error {
			got := askPeer(t, a, tc.query)
			if got["error"] == "" {
				t.Fatalf("a List has returned %v", got)
			}
			return equal(strings.Contains(got["error"], tc.want), true)
		})
	}
	proxy.Set(nil)
	rig.Eventually(t, "it is answered", func() error { return equal(askPeer(t, a, "")["roles"], "12") })
}

func TestOperatorsChannelsReachEveryKey(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	keys := c.Populate(rig.Tenants(18), 1, samplev1.WidgetSpec{})
	proxy := c.Proxy()
	a := c.Operator("a", "--passive", "--with=channels", proxy.Env)
	b, third := c.Operator("b", "--passive", "--with=channels"), c.Operator("c", "--passive", "--with=channels")
	c.WaitLevel(len(keys), c.Replicas...)
	c.WaitResumed(prefixed("event:", keys), time.Time{}, c.Replicas...)
	c.WaitQuiet()
	if names := runners(prefixed("kicked:", keys), time.Time{}, c.Replicas...); len(names) > 0 {
		t.Errorf("%v reconciled keys that a predicate had refused", names)
	}
	kick := func(from ...*rig.Replica) {
		t.Helper()
		since := time.Now()
		for _, r := range from {
			r.Fetch("/kick?" + url.Values{"key": keys}.Encode())
		}
		c.WaitResumed(append(prefixed("kicked:", keys), prefixed("kick:", keys)...), since, c.Live()...)
	}
	kick(a)
	if names := runners(prefixed("kicked:", keys), time.Time{}, c.Replicas...); len(names) != 3 {
		t.Errorf("only %v reconciled", names)
	}
	kick(b, third)
	isRelay := func(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, ".relay") }
	proxy.Switch(rig.When(isRelay, rig.Scatter(0.6, apierrors.NewServiceUnavailable("busy"))))
	kick(a)
	rig.Check(t, c.Leases().Delete(t.Context(), "sample.relay", metav1.DeleteOptions{}))
	kick(b)
	// These are sent while their keys have no owner.
	third.Kill()
	kick(b)
	c.CheckSafety(c.Replicas...)
}

func TestOperatorReadsItsWrites(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"by namespace": "--by-owner=false", "by owner": "--by-owner"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{})
			c.ServeMetrics()
			namespaces := rig.Tenants(24)
			keys := c.Populate(namespaces, 1, samplev1.WidgetSpec{})
			proxy := c.Proxy()
			a := c.Operator("a", "--with=writes", key, proxy.Env)
			c.Operator("b", "--with=writes", key)
			c.WaitReconciled()
			c.WaitLevel(len(keys), c.Replicas...)
			// While a watch is slow to open, the read of one namespace is ahead of the rest.
			proxy.Switch(rig.When(func(req *http.Request) bool { return rig.IsWatch(req, "configmaps") }, rig.Delay(time.Second, time.Second)))
			write := func(name string) {
				t.Helper()
				rig.Parallel(t, len(namespaces), func(i int) error {
					time.Sleep(time.Duration(i%8) * 100 * time.Millisecond)
					touch := fmt.Appendf(nil, `{"data":{"last":%q}}`, name)
					if _, err := c.Kube.CoreV1().ConfigMaps(namespaces[i]).Patch(t.Context(), "w0", types.MergePatchType, touch, metav1.PatchOptions{}); err != nil {
						return err
					}
					if fault := a.Fetch("/write?namespace=" + namespaces[i] + "&name=" + name); len(fault) > 0 {
						return fmt.Errorf("in %s: %s", namespaces[i], fault)
					}
					return nil
				})
			}
			write("first")
			write("unselected")
			c.Operator("c", "--with=writes", key)
			for i := 0; len(rig.Runs(c.Replicas[2])) == 0; i++ {
				write("during-a-move-" + strconv.Itoa(i))
			}
			waitForMetrics(t, a, "no type is whole", is(0, "borrowed_whole"))
			c.CheckSafety(c.Replicas...)
		})
	}
}
