// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

// The files whose names begin with "operator" are about ctrlshard.

// bothVersions runs the two ends of what is supported, with the settings of the one turned round for the other.
func bothVersions(t *testing.T, test func(t *testing.T, c *rig.Cluster, start func(name string, args ...string) *rig.Replica)) {
	t.Parallel()
	for name, tc := range map[string]struct {
		version rig.ControllerRuntime
		gate    rig.Gate
		queue   string
	}{
		"newest, gate on":               {rig.NewestControllerRuntime, rig.GateOn, "--plain-queue=false"},
		"oldest, gate off, plain queue": {rig.OldestControllerRuntime, rig.GateOff, "--plain-queue"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := tc.version.Build(t)
			c := rig.Start(t, rig.Options{Gate: tc.gate})
			test(t, c, func(name string, args ...string) *rig.Replica {
				return c.ReplicaOf(program, name, append(args, tc.queue)...)
			})
		})
	}
}

// put applies an object that has only metadata.
func put(c *rig.Cluster, apiVersion, kind, key string, labels, annotations map[string]string) {
	c.T.Helper()
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetName(key)
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		obj.SetNamespace(namespace)
		obj.SetName(name)
	}
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
	if kind == "PodTemplate" {
		obj.Object["template"] = map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "c", "image": "i"}}}}
	}
	rig.Check(c.T, c.Apply(obj))
}

func putChassis(c *rig.Cluster, name string) {
	c.T.Helper()
	put(c, "fleet.knshard.github.io/v1alpha1", "Chassis", name, nil, nil)
}

func prefixed(prefix string, keys []string) (all []string) {
	for _, key := range keys {
		all = append(all, prefix+key)
	}
	return all
}

// runners returns the names of the replicas that have run any of the keys since a time.
func runners(keys []string, since time.Time, replicas ...*rig.Replica) (names []string) {
	for _, r := range replicas {
		runs := rig.Runs(r)
		if slices.ContainsFunc(keys, func(key string) bool {
			return slices.ContainsFunc(runs[key], func(run rig.Run) bool { return run.Start.After(since) })
		}) {
			names = append(names, r.Name)
		}
	}
	return names
}

// waitForLeader returns the live replica whose runnable has started.
func waitForLeader(c *rig.Cluster) (leader *rig.Replica) {
	c.T.Helper()
	rig.Eventually(c.T, "one replica leads", func() error {
		leaders := slices.DeleteFunc(c.Live(), func(r *rig.Replica) bool { return len(rig.Runs(r)["leader"]) == 0 })
		if len(leaders) == 1 {
			leader = leaders[0]
		}
		return equal(len(leaders), 1)
	})
	return leader
}

func others(c *rig.Cluster, not *rig.Replica) []*rig.Replica {
	return slices.DeleteFunc(c.Live(), func(r *rig.Replica) bool { return r == not })
}

func TestOperatorThroughAJoinAStopAndAKill(t *testing.T) {
	bothVersions(t, func(t *testing.T, c *rig.Cluster, start func(string, ...string) *rig.Replica) {
		c.ServeMetrics()
		namespaces := rig.Tenants(30)
		keys := c.Populate(namespaces, 1, rig.Busy)
		createChildren(c, keys)
		for _, key := range keys {
			for _, kind := range []string{"Secret", "ServiceAccount", "LimitRange", "ResourceQuota"} {
				put(c, "v1", kind, key, nil, nil)
			}
		}
		putChassis(c, "one")
		putChassis(c, "starter")
		onLeader := slices.Concat(prefixed("no-for:", keys), prefixed("started:", keys))
		divided := slices.Concat(keys, prefixed("namespace:", namespaces))
		join := func(name string) {
			port := rig.FreePort(t)
			r := start(name, "--with=leader,cluster,late,everywhere", "--probe-port="+port)
			rig.Eventually(t, name+" is ready", func() error {
				status, _, err := rig.Get(t.Context(), "http://127.0.0.1:"+port+"/readyz/shard")
				return errors.Join(err, equal(status, http.StatusOK))
			})
			if _, _, err := c.Bucket(name); err != nil {
				t.Errorf("%s was ready before it had joined", name)
			}
			if refusal := r.Fetch("/late"); len(refusal) > 0 {
				t.Errorf("%s", refusal)
			}
		}
		// settled also checks that what is on the leader is on no other.
		settled := func() *rig.Replica {
			t.Helper()
			leader := waitForLeader(c)
			c.WaitResumed(onLeader, leader.Started, leader)
			c.WaitResumed(prefixed("late:", keys), time.Time{}, c.Live()...)
			c.WaitLevel(len(keys), c.Live()...)
			now := time.Now()
			c.WaitResumed(divided, now, c.Live()...)
			c.WaitResumed([]string{"chassis:one"}, now, leader)
			for _, some := range [][]string{keys, prefixed("namespace:", namespaces)} {
				if names := runners(some, now, c.Live()...); len(names) != len(c.Live()) {
					t.Errorf("only %v have keys such as %s", names, some[0])
				}
			}
			for _, r := range c.Live() {
				rig.Eventually(t, "a controller that needs no election has every key", func() error {
					seen := rig.Count(journal.Promoted, r)
					return equal(slices.ContainsFunc(keys, func(key string) bool { return seen["everywhere:"+key] == 0 }), false)
				})
				if elected := rig.Count(journal.Promoted, r)["elected"] > 0; elected != (r == leader) || r != leader && len(runners(onLeader, time.Time{}, r)) > 0 {
					t.Errorf("%s leads, and %s was elected (%t) or has done a leader's work", leader.Name, r.Name, elected)
				}
			}
			return leader
		}

		join("a")
		settled()
		join("b")
		join("c")
		first := settled()
		if first.Name != "a" {
			t.Errorf("levelling has moved the lead to %s", first.Name)
		}
		newPlugin(t, c).shows("sample", "a", "b", "c")
		scraped := waitForMetrics(t, first, "it has given rows away", rose("drain_duration_seconds_count"), rose("objects"), rose("busy_workers"), rose("strain"), rose("replicas_wanted"))
		first.Stop()
		if cancelled := rig.Count(journal.Cancelled, first); len(cancelled) != 1 || cancelled["leader"] != 1 {
			t.Errorf("a stop has cancelled %v, and should cancel only the leader's runnable", cancelled)
		}
		second := settled()
		survivor := others(c, second)[0]
		second.Kill()
		scraped = append(scraped, waitForMetrics(t, survivor, "rows wait", rose("rows_waiting"))...)
		settled()
		c.WaitReconciled()
		c.WaitExact(c.Live()...)
		c.CheckSafety(c.Replicas...)
		checkAllIsServed(t, distinct(scraped))
	})
}

func distinct(m rig.Metrics) rig.Metrics {
	slices.SortFunc(m, func(a, b *model.Sample) int { return strings.Compare(a.Metric.String(), b.Metric.String()) })
	return slices.CompactFunc(m, func(a, b *model.Sample) bool { return a.Metric.Equal(b.Metric) })
}

func TestOperatorRollsFromStockAndBack(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(20), 1, rig.Busy)
	createChildren(c, keys)
	// A stock leader has no drain, and relies on its runnables to stop within a lease duration.
	args := []string{"--with=leader", "--slow-to-stop=1s"}
	roll := func(generation string, more ...string) {
		for i, old := range c.Live() {
			r := c.Operator(fmt.Sprint(generation, i), append(more, args...)...)
			if len(more) == 0 {
				c.WaitJoined(r)
			} else {
				r.WaitForLog("cquire leader lease")
			}
			rig.Sleep(t, rig.LeaseDuration/2)
			old.Stop()
		}
		waitForLeader(c)
		c.WaitResumed(keys, time.Now(), c.Live()...)
	}
	c.Operator("standby", append(args, "--stock")...).Freeze()
	c.Operator("leader", append(args, "--stock")...)
	waitForLeader(c)
	c.Replicas[0].Thaw()
	roll("sharded-")
	c.WaitLevel(len(keys), c.Live()...)

	// Beside them, a leader with all Widgets would give their keys two owners.
	wantRefusal(t, c.Operator("undivided", "--with=leader,on-leader"), "differs from this one in which controllers run on the leader")

	roll("stock-", "--stock")
	c.CheckSafety(c.Replicas...)
}

func TestOperatorsLeaderExitsBeforeAnotherStarts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(12), 1, samplev1.WidgetSpec{})
	// Its runnable never returns, so its journal has no end. The process's exit is that.
	exits := func(r *rig.Replica, want string) {
		t.Helper()
		code := r.Wait()
		r.Kill()
		if code == 0 || !strings.Contains(r.Log(), want) {
			t.Errorf("%s exited with status %d, and should say %q", r.Name, code, want)
		}
	}
	args := []string{"--with=leader", "--slow-to-stop=1h", "--drain-limit=5s"}
	proxy := c.Proxy()
	a := c.Operator("a", append(args, proxy.Env)...)
	waitForLeader(c)
	c.WaitJoined(c.Operator("b", args...), c.Operator("c", args...))
	c.WaitLevel(len(keys), c.Live()...)

	proxy.Set(rig.Partition)
	exits(a, "leader election lost: knshard: the")
	second := waitForLeader(c)
	second.Terminate()
	exits(second, "a runnable has not stopped in time")
	waitForLeader(c)
	c.CheckSafety(c.Replicas...)
}

func TestOperatorByOwner(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate([]string{"crowded"}, 60, samplev1.WidgetSpec{Work: rig.Busy.Work, Every: metav1.Duration{Duration: time.Second}})
	chassis := rig.Names("c%d", 24)
	for _, name := range chassis {
		putChassis(c, name)
	}
	c.ServeMetrics()
	for _, name := range []string{"a", "b", "c"} {
		c.Operator(name, "--by-owner", "--with=leader,cluster,late")
	}
	divided := func() {
		t.Helper()
		for _, some := range [][]string{keys, prefixed("chassis:", chassis)} {
			rig.Eventually(t, "every replica has keys such as "+some[0], func() error {
				now := time.Now()
				c.WaitResumed(some, now, c.Live()...)
				return equal(len(runners(some, now, c.Live()...)), len(c.Live()))
			})
		}
		c.WaitReconciled()
		c.WaitExact(c.Live()...)
		for _, r := range c.Live() {
			rig.Eventually(t, "children are with their owners", func() error {
				s := r.State()
				return equal(s.Children, s.Widgets)
			})
			waitForMetrics(t, r, "Chassis are sharded", is(0, "borrowed_whole", "resource", "chassis.fleet.knshard.github.io"))
		}
	}
	divided()
	waitForLeader(c).Stop()
	divided()

	// Other replicas would lack these controllers, or would not know where their objects belong.
	putChassis(c, "starter")
	rig.Eventually(t, "a reconcile is refused", func() error {
		return equal(slices.ContainsFunc(c.Live(), func(r *rig.Replica) bool {
			return strings.Contains(r.Log(), "name the controller of that reconcile in ctrlshard.OnLeader")
		}), true)
	})
	late := c.Live()[0]
	late.Fetch("/late")
	if late.Wait() == 0 || !strings.Contains(late.Log(), "LimitRange is reconciled: say so with ctrlshard.For") {
		t.Error("a late controller was not refused")
	}
	c.CheckSafety(c.Replicas...)
}

// The giver's one worker is far behind when it is stopped.
func TestOperatorLosesNoDeletionInAMove(t *testing.T) {
	bothVersions(t, func(t *testing.T, c *rig.Cluster, start func(string, ...string) *rig.Replica) {
		namespaces := rig.Tenants(10)
		doomed := c.PopulateAs("doomed", namespaces, 2, samplev1.WidgetSpec{})
		slow := c.Populate(namespaces, 2, samplev1.WidgetSpec{})
		for _, key := range doomed {
			rig.Check(t, c.PatchWidget(key, `{"metadata":{"finalizers":null}}`))
		}
		a := start("a", "--passive", "--threads=1")
		c.WaitResumed(slices.Concat(slow, doomed), time.Time{}, a)
		b := start("b", "--passive")
		c.WaitLevel(len(doomed)+len(slow), a, b)
		for _, key := range slow {
			rig.Check(t, c.PatchWidget(key, `{"spec":{"work":"1s"}}`))
		}
		for _, key := range doomed {
			rig.Check(t, c.DeleteWidget(key))
		}
		a.Stop()
		c.WaitResumed(slow, b.Started, b)
		observed := rig.Count(journal.Observed, a, b)
		if lost := slices.DeleteFunc(doomed, func(key string) bool { return observed[key] > 0 }); len(lost) > 0 {
			t.Errorf("no reconcile saw that %v were deleted", lost)
		}
		c.CheckSafety(a, b)
	})
}

func TestOperatorKeepsWithinItsMemoryLimit(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	busy, total := populateLarge(c)
	args := []string{"--passive", "--default-timing", limited}
	first := c.Operator("a", args...)
	first.WaitForLog(`"replicasNeeded":1`)
	if s := first.State("gc"); s.Heap > memoryLimit || s.Widgets == total {
		t.Errorf("it has a heap of %d bytes, and %d of %d Widgets", s.Heap, s.Widgets, total)
	}
	second := c.Operator("b", args...)
	c.WaitResumed(busy, time.Now(), first, second)
	c.CheckSafety(first, second)
}
