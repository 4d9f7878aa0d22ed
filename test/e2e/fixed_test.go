// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

func inLowerHalf(value string) bool {
	return hashrange.Hash(value) < 1<<63
}

func TestFixedHalves(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		keys := c.Populate(scattered(24), 1, rig.Busy)
		var halves [2][]string
		for _, key := range slices.Sorted(slices.Values(keys)) {
			if namespace, _, _ := strings.Cut(key, "/"); inLowerHalf(namespace) {
				halves[0] = append(halves[0], key)
			} else {
				halves[1] = append(halves[1], key)
			}
		}

		// Two components with the same selectors run side by side. One is set up for StatefulSet election.
		c.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod, "buckets", "3")
		components := map[string][]*rig.Replica{}
		for i := range 3 {
			half := "--selector=" + selector(t, sharding.NamespaceKey, i%2, 2)
			components["sample"] = append(components["sample"], c.Replica(fmt.Sprint("deployment-", i), half))
			pod := fmt.Sprint("set-", i)
			components["set"] = append(components["set"], c.Replica(pod, half, "--component=set", "--passive",
				"STATEFUL_CONTROLLER_ORDINAL="+pod, "STATEFUL_SERVICE_NAME=set"))
		}
		for name, replicas := range components {
			c.WaitResumed(keys, time.Now(), replicas...)
			for i, r := range replicas {
				r.WaitForLog("Started workers")
				if diff := cmp.Diff(halves[i%2], sortedKeys(r.State("versions").Versions)); diff != "" {
					t.Errorf("the cache of %s (-want +got):\n%s", r.Name, diff)
				}
			}
			for key, runs := range rig.Runs(replicas...) {
				if slices.ContainsFunc(runs, func(r rig.Run) bool { return r.Replica != runs[0].Replica }) {
					t.Errorf("two replicas of %s reconciled %s", name, key)
				}
			}
			replicas[0].Stop()
			c.WaitResumed(keys, time.Now(), replicas...)
			c.CheckSafety(replicas...)
		}
	})
}

func TestFixedStandbyWaitsForRunningReconciles(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.SetTiming(2*rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod)
	s := &scene{Cluster: c, keys: c.Populate(scattered(1), 1, rig.Busy)}
	leader := c.Replica("set-0", "--shards=1")
	c.WaitResumed(s.keys, time.Now(), leader)
	standby := c.Replica("other-0", "--shards=1")
	standby.WaitForLog("Started workers")
	s.holders = c.WaitExact(leader)

	s.stall(s.keys[0], 4*time.Second, false)
	leader.Stop()
	c.WaitResumed(s.keys, time.Now(), standby)
	c.CheckSafety(leader, standby)
}

func TestFixedUIDHalves(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		keys := c.Populate([]string{"one"}, 40, samplev1.WidgetSpec{})
		const warning = "The UID selector covers more than one type"
		var replicas []*rig.Replica
		for i := range 2 {
			replicas = append(replicas, c.Replica(fmt.Sprint("half-", i), "--selector="+selector(t, sharding.UIDKey, i, 2), "--whole-children", "--wrap"))
		}
		c.WaitReconciled()
		widgets, holders := c.Widgets(), c.WaitExact(replicas...)
		for key, runs := range rig.Runs(replicas...) {
			if inLowerHalf(string(widgets[key].UID)) != (holders[key] == replicas[0]) ||
				slices.ContainsFunc(runs, func(r rig.Run) bool { return r.Replica != holders[key] }) {
				t.Errorf("%s was cached or reconciled by the wrong half", key)
			}
		}
		rig.Check(t, c.DeleteWidget(keys[0]))
		rig.Eventually(t, "the owner sees the deletion", func() error { return positive(rig.Count(journal.Observed, holders[keys[0]])[keys[0]]) })
		c.CheckSafety(replicas...)
		if strings.Contains(replicas[0].Log(), warning) {
			t.Error("warned of scattered children, which are whole")
		}
		c.Replica("careless", "--component=careless", "--passive", "--selector="+selector(t, sharding.UIDKey, 0, 2)).WaitForLog(warning)
	})
}

// Lists of custom resources carry no shardInfo, so only bytes show that the server filters them.
func TestBytesReadFallWithTheShare(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(scattered(40), 5, samplev1.WidgetSpec{Payload: strings.Repeat("x", 20_000)})
	quarter := "--selector=" + selector(t, sharding.NamespaceKey, 0, 4)
	stock := c.Replica("stock", "--passive", "--component=stock")
	sharded := c.Replica("sharded", "--passive", quarter)
	fallback := c.Replica("fallback", "--passive", quarter, "--component=fallback", "--drop-selector")

	check := func(phase string) {
		c.WaitExact(stock)
		all, part, filtered := stock.State(), sharded.State(), fallback.State()
		share := float64(part.Widgets) / float64(all.Widgets)
		read, readInFallback := float64(part.Bytes)/float64(all.Bytes), float64(filtered.Bytes)/float64(all.Bytes)
		t.Logf("%s: holds %.3f, read %.3f, and %.3f in fallback", phase, share, read, readInFallback)
		if share == 0 || share > 0.5 || read > 1.15*share || readInFallback < 0.7 || filtered.Widgets != part.Widgets {
			t.Errorf("%s: the bytes read do not follow the share", phase)
		}
	}
	for _, r := range c.Replicas {
		r.WaitForLog("Started workers")
	}
	check("list")
	rig.Parallel(t, len(keys), func(i int) error { return c.TouchWidget(keys[i]) })
	check("watch")
}
