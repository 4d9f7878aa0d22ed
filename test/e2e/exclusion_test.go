// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

const noRightToNamespaces = "Learning namespaces from objects"

var widgetsResource = samplev1.Resource("widgets").String()

func excludes(req *http.Request) bool {
	return strings.Contains(req.URL.Query().Get("fieldSelector"), "metadata.namespace!=")
}

func waitForMode(t *testing.T, r *rig.Replica, resource string, want filtering.Mode) {
	t.Helper()
	waitForMetrics(t, r, fmt.Sprint(resource, " are filtered by ", want), is(1, "filtering", "resource", resource), is(1, "filtering", "resource", resource, "mode", string(want)))
}

// waitForRanges waits until a replica caches exactly the Widgets in ranges.
func waitForRanges(c *rig.Cluster, r *rig.Replica, ranges hashrange.Set) {
	c.T.Helper()
	want := map[string]string{}
	for key, w := range c.Widgets() {
		if ranges.Has(hashrange.Hash(w.Namespace)) {
			want[key] = w.ResourceVersion
		}
	}
	rig.Eventually(c.T, r.Name+" has its Widgets", func() error { return equal(cmp.Diff(want, r.State("versions").Versions), "") })
}

func TestTrafficIsDividedWithNoGate(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	const payload = 40_000
	spec := samplev1.WidgetSpec{Payload: strings.Repeat("x", payload)}
	keys := c.Populate(scattered(40), 2, spec)
	createChildren(c, keys)
	// read returns how many Widgets' worth a group has read since the last call.
	last := map[*rig.Replica]int64{}
	read := func(group ...*rig.Replica) (widgets int) {
		for _, r := range group {
			s := r.State("counters")
			widgets, last[r] = widgets+int((s.Bytes-s.LeaseBytes-last[r])/payload), s.Bytes-s.LeaseBytes
		}
		return widgets
	}
	atMost := func(what string, got, want int) {
		t.Helper()
		if t.Logf("%s read %d Widgets' worth for %d", what, got, want); got > want*13/10 {
			t.Errorf("%s read too much", what)
		}
	}
	touch := func(group ...*rig.Replica) int {
		read(group...)
		rig.Parallel(t, len(keys), func(i int) error { return c.TouchWidget(keys[i]) })
		c.WaitExact(group...)
		return read(group...)
	}
	var ofChildren atomic.Bool
	proxy := c.Proxy()
	proxy.Set(func(_ http.ResponseWriter, req *http.Request) bool {
		if rig.IsWatch(req, "configmaps") && req.URL.Query().Has("labelSelector") && excludes(req) {
			ofChildren.Store(true)
		}
		return false
	})

	for i := range 2 {
		c.Replica(fmt.Sprint("fixed-", i), "--passive", "--component=fixed", "--selector="+selector(t, sharding.NamespaceKey, i, 2), proxy.Env)
	}
	c.WaitExact(c.Live()...)
	atMost("fixed mode's start", read(c.Live()...), len(keys))
	atMost("fixed mode", touch(c.Live()...), len(keys))
	if !ofChildren.Load() {
		t.Error("the filtered factory excluded nothing")
	}
	for _, r := range c.Live() {
		r.Kill()
	}

	noRight := c.WithoutNamespaces()
	c.ServeMetrics()
	a, b := c.Leased("a", "--passive", noRight), c.Leased("b", "--passive", noRight)
	c.WaitLevel(len(keys), a, b)
	c.WaitQuiet()
	atMost("lease mode with no right", touch(a, b), len(keys))
	waitForMode(t, a, widgetsResource, filtering.ByNamespace)
	if _, report, err := c.Bucket("a"); err != nil || report.Filtering != filtering.ByNamespace {
		t.Errorf("a reports %+v, %v", report, err)
	}
	if n := strings.Count(a.Log(), noRightToNamespaces); n != 1 || strings.Contains(a.Log(), "forbidden") {
		t.Errorf("the missing right was logged %d times, or as an error", n)
	}

	// Namespaces appear while their rows move.
	b.Terminate()
	keys = append(keys, c.Populate(rig.Names("%d-is-new", 10), 1, spec)...)
	b.Wait()
	c.WaitExact(a)
	atMost("a gain with no right", read(a), len(keys)/2+10)
}

func TestRefusedSelectors(t *testing.T) {
	const refuses, ignores = "refuses a selector", "ignores a selector"
	status := func(code int) rig.Rule {
		return func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(code); return true }
	}
	reset := func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }
	// above applies rule to the requests for Widgets with any shard selector, or a field selector over size.
	above := func(size int, rule rig.Rule) rig.Rule {
		return func(w http.ResponseWriter, req *http.Request) bool {
			query := req.URL.Query()
			return strings.HasSuffix(req.URL.Path, "/widgets") && (query.Has("shardSelector") || len(query.Get("fieldSelector")) > size) && rule(w, req)
		}
	}
	aggregated := above(0, func(w http.ResponseWriter, _ *http.Request) bool {
		return rig.Refuse(w, apierrors.NewBadRequest("field label not supported"))
	})
	strip := above(0, func(_ http.ResponseWriter, req *http.Request) bool {
		rig.SetQuery(req, "shardSelector", "")
		rig.SetQuery(req, "fieldSelector", "")
		return false
	})
	cases := []struct {
		name  string
		gate  rig.Gate
		rule  rig.Rule
		http2 bool
		mode  filtering.Mode
		line  string
		lines int
	}{
		{name: "nginx", gate: rig.GateOff, rule: rig.LimitURL(8192), mode: filtering.ByNamespace, line: refuses, lines: 1},
		{name: "headers", gate: rig.GateOff, rule: above(3000, status(http.StatusRequestHeaderFieldsTooLarge)), mode: filtering.ByNamespace, line: refuses, lines: 1},
		{name: "stream", gate: rig.GateOff, rule: above(3000, reset), http2: true, mode: filtering.ByNamespace, line: refuses, lines: 1},
		{name: "connection", gate: rig.GateOff, rule: above(7000, reset), mode: filtering.ByNamespace, line: refuses, lines: 1},
		{name: "stripped", gate: rig.GateOff, rule: strip, mode: filtering.InClient, line: ignores, lines: 1},
		{name: "range", gate: rig.GateOn, rule: above(100_000, status(http.StatusRequestURITooLong)), mode: filtering.ByNamespace, line: refuses, lines: 1},
		{name: "aggregated", gate: rig.GateOn, rule: aggregated, mode: filtering.InClient, line: refuses, lines: 2},
	}
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		// These come to some 10 kB of exclusions.
		keys := c.Populate(rig.Names("%d-with-a-name-that-is-nearly-as-long-as-a-namespace-allows", 160), 1, samplev1.WidgetSpec{})
		quarter := hashrange.Set{hashrange.Equal(0, 4)}
		var checks []func()
		for _, tc := range cases {
			if tc.gate != gate {
				continue
			}
			proxy := map[bool]func() *rig.Proxy{false: c.Proxy, true: c.ProxyHTTP2}[tc.http2]()
			proxy.Set(tc.rule)
			c.ServeMetrics()
			r := c.Replica(tc.name, "--passive", "--component="+tc.name, "--selector="+selector(t, sharding.NamespaceKey, 0, 4), proxy.Env)
			checks = append(checks, func() {
				waitForRanges(c, r, quarter)
				waitForMode(t, r, widgetsResource, tc.mode)
				if gate == rig.GateOn {
					waitForMode(t, r, "configmaps", filtering.ByRange)
				}
				logged := func() error {
					return equal(len(regexp.MustCompile(tc.line+`.*"resource":"widgets`).FindAllString(r.Log(), -1)), tc.lines)
				}
				// Only a watch is long enough for nginx, once it has found the namespaces busy.
				rig.Eventually(t, fmt.Sprintf("%s has logged %q", tc.name, tc.line), func() error {
					rig.Check(t, c.TouchWidget(keys[rand.IntN(len(keys))]))
					return logged()
				})
				rig.Parallel(t, len(keys), func(i int) error { return c.TouchWidget(keys[i]) })
				rig.Sleep(t, time.Second)
				rig.Check(t, logged())
			})
		}
		for _, r := range c.Replicas {
			r.WaitForLog("Started workers")
		}
		rig.Parallel(t, len(keys), func(i int) error { return c.TouchWidget(keys[i]) })
		for _, check := range checks {
			check()
		}
	})
}

// Every Namespace is gone, and its objects are not. The heir may not list Namespaces either.
func TestSmallGainIsReadThroughPaths(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	namespaces := scattered(4)
	keys := c.Populate(namespaces, 150, samplev1.WidgetSpec{})
	for _, namespace := range namespaces {
		c.RemoveNamespace(namespace)
	}
	var paths atomic.Int32
	proxy := c.Proxy()
	proxy.Set(rig.Chain(rig.ForbidNamespaces, func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/widgets") && req.URL.Query().Get("resourceVersionMatch") == "Exact" {
			paths.Add(1)
		}
		return false
	}))
	leaver, heir := c.Leased("leaver", "--passive"), c.Leased("heir", "--passive", proxy.Env)
	c.WaitLevel(len(keys), leaver, heir)
	rows := c.WaitQuiet()

	// The heir hears of this one only from its watch.
	lease, _, err := c.Bucket(leaver.Name)
	rig.Check(t, err)
	candidates := rig.Names("%d-is-new", 100)
	fresh := candidates[slices.IndexFunc(candidates, func(name string) bool { return rows.Owner(hashrange.Hash(name)) == lease.UID })]
	c.Populate([]string{fresh}, 1, samplev1.WidgetSpec{})
	c.RemoveNamespace(fresh)
	// An event takes the heir's watch past its reads.
	for _, namespace := range namespaces {
		rig.Check(t, c.TouchWidget(namespace+"/w0"))
	}
	c.WaitExact(leaver, heir)

	leaver.Stop()
	c.WaitResumed(keys, heir.Started, heir)
	c.WaitExact(heir)
	if paths.Load() < 2 {
		t.Errorf("the heir has taken %d paths", paths.Load())
	}
	c.CheckSafety(leaver, heir)
}

// The names do not fit in one page's selector. Their keys are in another order than they are: "1-x/" comes before "1/".
func TestScanSlidesThroughManyNamespaces(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	namespaces := slices.Concat(rig.Names("%d", 150), rig.Names("%d-with-a-name-that-is-nearly-as-long-as-a-namespace-allows", 150))
	const payload = 10_000
	c.Populate(namespaces, 2, rig.Sized(payload))
	c.RemoveNamespace(namespaces[0])
	var pages atomic.Int32
	proxy := c.Proxy()
	proxy.Set(rig.Chain(rig.LimitURL(8192), func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/widgets") && excludes(req) && !req.URL.Query().Has("watch") {
			pages.Add(1)
		}
		return false
	}))
	var read int64
	for i := range 4 {
		r := c.Replica(fmt.Sprint("shard-", i), "--passive", "--selector="+selector(t, sharding.NamespaceKey, i, 4), proxy.Env)
		waitForRanges(c, r, hashrange.Set{hashrange.Equal(uint64(i), 4)})
		s := r.State("counters")
		read += s.Bytes - s.LeaseBytes
	}
	if widgets := int(read / payload); widgets > 2*len(namespaces)*14/10 || pages.Load() <= 4 {
		t.Errorf("four shards read %d Widgets' worth for %d, in %d pages", widgets, 2*len(namespaces), pages.Load())
	}
}
