// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/kmeta"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/widget"
)

// The tests in this file hold a cache to one rule: it is complete and follows
// the server, or it says that it does not.

func TestLargeSystemNamespaceIsCachedWhole(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(12), 1, samplev1.WidgetSpec{})
	createChildren(c, rig.Names(rig.SystemNamespace+"/z-%03d", 600))
	for _, name := range []string{"a", "b", "c"} {
		c.Leased(name, "--passive")
	}
	for _, r := range c.Replicas {
		r.WaitForLog("Joined") // so its informers have synced
	}
	// The second round is after a relist.
	for _, meanwhile := range []func(){func() {}, func() { c.RestartServer(rig.GateOn, func() {}) }} {
		meanwhile()
		for _, key := range keys {
			rig.Eventually(t, "a Widget can be changed", func() error { return c.TouchWidget(key) })
		}
		c.WaitExact(c.Replicas...)
		for _, r := range c.Replicas {
			if n := r.State().Children; n != 600 {
				t.Errorf("%s caches %d of the system namespace's 600 ConfigMaps", r.Name, n)
			}
		}
	}
	if deleted := rig.Count(journal.Deleted, c.Replicas...); len(deleted) > 0 {
		t.Errorf("delete handlers fired for %d live objects", len(deleted))
	}
}

// createUndecodable creates a Widget that the server accepts, and that its Go type cannot hold.
func createUndecodable(c *rig.Cluster, key string) {
	c.T.Helper()
	name, _ := cache.ParseObjectName(key)
	body := fmt.Sprintf(`{"apiVersion":%q,"kind":"Widget","metadata":{"name":%q},"spec":{"every":"1d"}}`, samplev1.SchemeGroupVersion, name.Name)
	rig.Check(c.T, c.Sample.SampleV1().RESTClient().Post().Namespace(name.Namespace).Resource("widgets").Body([]byte(body)).Do(c.T.Context()).Error())
}

// rawWidget aims a request at a Widget, for when its reply must not be decoded.
func rawWidget(req *rest.Request, key string) *rest.Request {
	name, _ := cache.ParseObjectName(key)
	return req.Namespace(name.Namespace).Resource("widgets").Name(name.Name)
}

// newWork creates a Widget beside a key of each replica, and returns how long their reconciles took to start.
func (s *scene) newWork(name string) time.Duration {
	began := time.Now()
	var keys []string
	for _, r := range s.Live() {
		key := beside(s.keysOf(r)[0], name)
		rig.Check(s.T, s.CreateWidget(key, rig.Busy))
		keys = append(keys, key)
	}
	s.keys = append(s.keys, keys...)
	return s.WaitResumed(keys, began, s.Replicas...)
}

func undecodableComesAndGoes(s *scene) time.Duration {
	bad := beside(s.keysOf(s.victim)[0], "bad")
	createUndecodable(s.Cluster, bad)
	rig.Check(s.T, rawWidget(s.Sample.SampleV1().RESTClient().Delete(), bad).Do(s.T.Context()).Error())
	return s.newWork("after")
}

func TestUndecodableObjectStopsOnlyItsNamespace(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		keys := c.Populate(rig.Tenants(12), 1, rig.Busy)
		neighbour, others := keys[0], keys[1:]
		bad := beside(neighbour, "bad")
		createUndecodable(c, bad)
		c.ServeMetrics()
		proxy := c.Proxy()
		var lists atomic.Int64
		proxy.Set(func(_ http.ResponseWriter, req *http.Request) bool {
			// A list of one object only checks the server's version, and may follow the read.
			if limit := req.URL.Query().Get("limit"); rig.IsList(req, "widgets") && limit != "" && limit != "1" {
				lists.Add(1)
			}
			return false
		})
		a := c.Leased("a", proxy.Env)
		c.WaitResumed(others, time.Now(), a)
		a.WaitForLog(bad)
		waitForMetrics(t, a, "an object is undecodable", is(1, "objects_undecodable"))
		newPlugin(t, c).shows(bad)

		// It may be written often, and must not cost a fresh read each time.
		for i := range 20 {
			patch := fmt.Sprintf(`{"spec":{"every":"%dd"}}`, 2+i)
			rig.Check(t, rawWidget(c.Sample.SampleV1().RESTClient().Patch(types.MergePatchType), bad).Body([]byte(patch)).Do(t.Context()).Error())
			key := beside(others[0], fmt.Sprint("later-", i))
			rig.Check(t, c.CreateWidget(key, samplev1.WidgetSpec{}))
			c.WaitResumed([]string{key}, time.Time{}, a)
			if n := lists.Load(); i == 0 {
				lists.Store(0)
			} else if n > 0 {
				t.Fatalf("change %d led to %d lists", i, n)
			}
		}

		// Rows still move, and the namespace waits wherever it is.
		b := c.Leased("b")
		b.WaitForLog("Synced rows")
		a.Stop()
		c.WaitResumed(others, time.Now(), b)
		if runs := rig.Runs(a, b)[neighbour]; len(runs) > 0 {
			t.Errorf("%s was reconciled on a cache that lacks %s", neighbour, bad)
		}

		rig.Check(t, c.PatchWidget(bad, `{"spec":{"every":"24h"}}`))
		c.WaitResumed([]string{neighbour, bad}, time.Time{}, b)
		c.WaitExact(b)
		c.CheckSafety(a, b)
	})
}

func watchWithNoHeaders(s *scene) time.Duration {
	s.Replicas[2].Stop()
	s.WaitResumed(s.keys, time.Now(), s.Replicas[:2]...)
	s.WaitQuiet()
	// A gain can replace one watch by another, so all hang until it has been read.
	s.proxy.Switch(func(w http.ResponseWriter, req *http.Request) bool {
		return rig.IsWatch(req, "widgets") && rig.Partition(w, req)
	})
	s.Replicas[1].Stop()
	began := time.Now()
	rig.Sleep(s.T, leaseDuration)
	s.proxy.Switch(nil)
	took := s.WaitResumed(s.keys, began, s.victim)
	if took < leaseDuration {
		s.T.Fatalf("the rows were admitted after %v, with no watch open", took)
	}
	return took
}

func expireContinueTokens(w http.ResponseWriter, req *http.Request) bool {
	if query := req.URL.Query(); query.Has("continue") {
		return rig.Refuse(w, apierrors.NewResourceExpired("the continue token is too old"))
	} else if query.Get("limit") == "500" && rig.IsList(req, "widgets") {
		rig.SetQuery(req, "limit", "5")
	}
	return false
}

func TestReadFinishesThoughContinueTokensExpire(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	proxy := c.Proxy()
	proxy.Set(expireContinueTokens)
	a := c.Leased("a", proxy.Env)
	c.WaitResumed(keys, time.Time{}, a)
	c.WaitExact(a)
	c.CheckSafety(a)
}

// restoreEtcd takes the cluster back to before some Widgets and some renewals.
func (s *scene) restoreEtcd(beforeRestore func()) (ready time.Time) {
	restore := s.BackUp()
	s.WaitResumed(s.keys, time.Now(), s.Replicas...)
	// These raise the version by more than the test does after the restore.
	rig.Parallel(s.T, 1000, func(i int) error { return s.TouchWidget(s.keys[i%len(s.keys)]) })
	s.WaitExact(s.Replicas...)
	beforeRestore()
	restore()
	return time.Now()
}

func restoreWithAllAlive(s *scene) time.Duration {
	ready := s.restoreEtcd(func() {})
	for _, key := range s.keys[:len(s.keys)*5/6] {
		key = beside(key, "after")
		rig.Eventually(s.T, "a Widget can be created", func() error { return s.CreateWidget(key, rig.Busy) })
		s.keys = append(s.keys, key)
	}
	return s.WaitResumed(s.keys, ready, s.Replicas...)
}

func restoreWithOneDead(s *scene) time.Duration {
	return s.WaitResumed(s.keys, s.restoreEtcd(s.victim.Kill), s.Replicas[1:]...)
}

func TestCacheThatCannotCatchUpStopsAdmissionAndSaysSo(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(10), 1, rig.Busy)
	proxy := c.Proxy()
	c.ServeMetrics()
	a := c.Leased("a", proxy.Env)
	c.WaitResumed(keys, time.Time{}, a)
	waitForMetrics(t, a, "no cache is stale", is(0, "cache_stale"))

	proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasSuffix(req.URL.Path, "/configmaps") && rig.Refuse(w, apierrors.NewInternalError(errors.New("not today")))
	})
	a.WaitForLog("A cache is stale")
	waitForMetrics(t, a, "a cache is stale", is(1, "cache_stale"))
	newPlugin(t, c).shows("Stale", "configmaps")
	rig.Eventually(t, "every key is demoted", func() error { return equal(len(rig.Count(journal.Demoted, a)), len(keys)) })
	stopped := time.Now()
	rig.Sleep(t, leaseDuration/2)
	for key, runs := range rig.Runs(a) {
		if runs[len(runs)-1].Start.After(stopped) {
			t.Errorf("%s was reconciled on a stale cache", key)
		}
	}

	proxy.Set(nil)
	c.WaitResumed(keys, stopped, a)
	waitForMetrics(t, a, "no cache is stale", is(0, "cache_stale"))
	c.CheckSafety(a)
}

// Each name is deleted and re-created while its worker is busy. Some of the new
// objects then move, while the hash of the old one stays.
func TestRecreatedNameThatMovesIsNotTakenForDeleted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.CreateNamespaces("one")
	keys := rig.Names("one/w%d", 40)
	a := c.Leased("a", "--by-uid", "--passive", "--threads=1")
	rig.Check(t, c.CreateWidget("one/blocker", samplev1.WidgetSpec{}))
	c.WaitResumed([]string{"one/blocker"}, time.Time{}, a)
	s := &scene{Cluster: c, holders: c.WaitExact(a)}
	s.stall("one/blocker", 15*time.Second, false)
	rig.Parallel(t, len(keys), func(i int) error {
		return errors.Join(c.CreateWidget(keys[i], samplev1.WidgetSpec{}), c.PatchWidget(keys[i], `{"metadata":{"finalizers":null}}`),
			c.DeleteWidget(keys[i]), c.CreateWidget(keys[i], samplev1.WidgetSpec{}))
	})
	c.WaitResumed(keys, time.Time{}, a)
	b := c.Leased("b", "--by-uid", "--passive", "--threads=1")
	c.WaitLevel(len(keys)+1, a, b)
	c.WaitQuiet()

	enqueued := time.Now()
	for _, w := range c.Widgets() {
		_, err := c.Kube.CoreV1().ConfigMaps(w.Namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: w.Name, Labels: map[string]string{widget.ChildLabel: "true"}, OwnerReferences: []metav1.OwnerReference{*kmeta.NewControllerRef(w)},
		}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	c.WaitResumed(keys, enqueued, a, b)
	if observed := rig.Count(journal.Observed, a, b); len(observed) > 0 {
		t.Errorf("ObserveDeletion ran for the live %v", sortedKeys(observed))
	}
}
