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

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

func TestReplicasJoinAndLeave(t *testing.T) {
	bothGates(t, func(t *testing.T, gate rig.Gate) {
		c := rig.Start(t, rig.Options{Gate: gate})
		keys := c.Populate(rig.Tenants(60), 1, rig.Busy)
		for _, name := range []string{"a", "b", "c"} {
			c.Leased(name)
			c.WaitLevel(len(keys), c.Replicas...)
			c.WaitResumed(keys, time.Now(), c.Replicas...)
		}
		c.Replicas[0].Stop()
		c.WaitLevel(len(keys), c.Live()...)
		c.WaitResumed(keys, time.Now(), c.Live()...)
		c.WaitReconciled()

		c.WaitExact(c.Live()...)
		c.CheckSafety(c.Replicas...)
		mode := map[rig.Gate]string{rig.GateOn: "Filtering on the server", rig.GateOff: "Filtering by namespace"}[gate]
		for _, r := range c.Live() {
			if s := r.State(); s.Children != s.Widgets {
				t.Errorf("%s has %d children for %d Widgets", r.Name, s.Children, s.Widgets)
			}
			// There is none between the end of one watch and the opening of the next.
			rig.Eventually(t, r.Name+" has one watch of Widgets", func() error { return equal(r.State().Watches["widgets"], 1) })
			if n := strings.Count(r.Log(), "Filtering "); n != 1 || !strings.Contains(r.Log(), mode) {
				t.Errorf("%s logged its mode %d times, want %q once", r.Name, n, mode)
			}
		}
	})
}

func TestLongReconcileIsDrained(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	key := s.keysOf(s.victim)[0]
	s.stall(key, 2*rig.LeaseDuration, true)
	s.victim.Stop()
	s.WaitResumed(s.keys, time.Now(), s.Live()...)
	s.CheckSafety(s.Replicas...)
	if n := rig.Count(journal.Cancelled, s.victim)[key]; n > 0 || strings.Contains(s.Live()[0].Log(), "Fenced") {
		t.Error("a drain that outlasts the lease duration must neither cancel nor stop renewing")
	}
}

// The new owner reads its Widgets at once, and their children late.
func TestNewOwnerWaitsForEveryCache(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2, "--drain-limit="+drainLimit.String())
	old, heir := s.Replicas[1], s.victim
	key := strings.Replace(s.keysOf(old)[0], "/", "/last-", 1)
	rig.Check(t, s.CreateWidget(key, rig.Busy))
	s.WaitReconciled()

	open := make(chan struct{})
	s.proxy.Switch(func(_ http.ResponseWriter, req *http.Request) bool {
		if rig.IsList(req, "configmaps") {
			select {
			case <-open:
			case <-req.Context().Done():
			}
		}
		return false
	})
	old.Stop()
	rig.Eventually(t, "the heir has the Widgets", func() error { return equal(heir.State().Widgets, len(s.keys)+1) })
	s.WaitResumed(s.keysOf(heir), time.Now().Add(time.Second), heir)
	if len(rig.Runs(heir)[key]) > 0 {
		t.Errorf("%s was reconciled before its child was cached", key)
	}
	close(open)
	s.WaitResumed([]string{key}, time.Now(), heir)
	s.CheckSafety(s.Replicas...)
}

func TestDeletionAcrossAHandover(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	mine := s.keysOf(s.victim)
	blocker, before, during := mine[0], mine[1], mine[2]
	rig.Check(t, s.DeleteWidget(before))
	rig.Eventually(t, "its owner has seen the deletion", func() error { return positive(rig.Count(journal.Observed, s.victim)[before]) })

	s.stall(blocker, 3*time.Second, false)
	s.victim.Terminate()
	s.victim.WaitForLog("Draining rows")
	rig.Check(t, s.DeleteWidget(during))
	s.victim.Wait()
	s.WaitReconciled()

	s.CheckSafety(s.Replicas...)
	if old, heir := rig.Count(journal.Finalized, s.victim), rig.Count(journal.Finalized, s.Replicas[1]); old[during] > 0 || heir[during] == 0 || len(old)+len(heir) != 2 {
		t.Errorf("finalized by the old owner: %v, by the new: %v; want %s and %s", old, heir, before, during)
	}
}

func TestDelayedRequeueAfterAMoveIsSkipped(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const delay = 6 * time.Second
	keys := c.Populate(rig.Tenants(10), 1, samplev1.WidgetSpec{Every: metav1.Duration{Duration: delay}})
	a := c.Leased("a")
	c.WaitReconciled()
	b := c.Leased("b")
	c.WaitLevel(len(keys), a, b)
	moved := time.Now()
	c.WaitResumed(keys, moved.Add(delay), a, b)

	runs := rig.Runs(a)
	for key, holder := range c.WaitExact(a, b) {
		if holder == b && runs[key][len(runs[key])-1].Start.After(moved) {
			t.Errorf("a reconciled %s after giving it away", key)
		}
	}
	c.CheckSafety(a, b)
}

func TestLookupInAnotherShardIsNotNotFound(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	mine, theirs := s.keysOf(s.victim), s.keysOf(s.Replicas[1])
	system := rig.SystemNamespace + "/shared"
	rig.Check(t, s.CreateWidget(system, samplev1.WidgetSpec{}))
	rig.Eventually(t, "both cache the system namespace, and one owns it", func() error {
		a, b := s.victim.State(), s.Replicas[1].State()
		return errors.Join(equal(a.Widgets+b.Widgets, len(s.keys)+2), equal(a.Owned+b.Owned, len(s.keys)+1))
	})
	for i, tc := range []struct {
		peer string
		want journal.Event
	}{{mine[0], journal.PeerFound}, {system, journal.PeerFound}, {mine[0] + "-absent", journal.PeerGone}, {theirs[0], journal.PeerFound}} {
		rig.Check(t, s.PatchWidget(mine[i], fmt.Sprintf(`{"spec":{"peer":%q}}`, tc.peer)))
		rig.Eventually(t, "looking up "+tc.peer+" gives "+string(tc.want), func() error { return positive(rig.Count(tc.want, s.victim)[mine[i]]) })
	}
	if diff := cmp.Diff([]string{mine[2]}, sortedKeys(rig.Count(journal.PeerGone, s.victim))); diff != "" {
		t.Errorf("keys that got NotFound (-want +got):\n%s", diff)
	}
}

// Ten controllers run in the process, and its reconciles starve for the client's rate limit.
func TestRenewalsAreFewAndOnTime(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate(rig.Tenants(100), 1, samplev1.WidgetSpec{})
	a := c.Leased("a", "--idle-controllers=9", "--kube-api-qps=2", "--kube-api-burst=20", "--threads=50")
	a.WaitForLog("Synced rows")
	rig.Sleep(t, rig.RetryPeriod)

	began, before := time.Now(), a.State().BucketWrites
	rig.Sleep(t, 2*rig.LeaseDuration)
	state := a.State()
	if writes, periods := state.BucketWrites-before, int64(time.Since(began)/rig.RetryPeriod); writes > periods+1 || writes < periods/2 {
		t.Errorf("%d renewals in %d retry periods", writes, periods)
	}
	if cancelled := rig.Count(journal.Cancelled, a); len(cancelled) > 0 || state.Children == state.Widgets {
		t.Errorf("%d keys were cancelled, and %d of %d have a child; want none, and a backlog", len(cancelled), state.Children, state.Widgets)
	}
	if buckets, guards := len(c.ListLeases(table.RoleBucket)), len(c.ListLeases(table.RoleGuard)); buckets != 1 || guards != 10 {
		t.Errorf("%d buckets and %d guards, want 1 and 10", buckets, guards)
	}
}

func TestReplacedPodGetsAShareUnderANewIdentity(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	old, _, err := s.Bucket(s.victim.Name)
	rig.Check(t, err)
	s.victim.Kill()
	s.Leased(s.victim.Name)
	s.Leased("new-name")
	s.WaitLevel(len(s.keys), s.Live()...)
	s.CheckSafety(s.Replicas...)
	if now, _, err := s.Bucket(s.victim.Name); err != nil || now.UID == old.UID {
		t.Errorf("the pod with the old name has bucket %v, %v", now, err)
	}
}

func TestSeveralLeaveDuringARebalance(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 3)
	leavers := slices.Clone(s.Replicas)
	s.Leased("d").WaitForLog("Gained rows")
	leavers[0].Terminate()
	leavers[1].Terminate()
	leavers[2].Kill()
	leavers[0].Wait()
	leavers[1].Wait()
	s.WaitResumed(s.keys, time.Now(), s.Live()...)
	s.WaitExact(s.Live()...)
	s.CheckSafety(s.Replicas...)
}

func TestAHundredRolloutsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	fleet := c.Fleet(rig.Tenants(200), rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod)
	fleet.Join()
	fleet.Join()
	fleet.WaitLevel()
	for range 2 * 100 {
		fleet.Join()
		fleet.LeaveOldest()
	}
	fleet.WaitLevel()
	rig.Eventually(t, "old Leases are deleted", func() error { return equal(len(c.ListLeases("")), 4) })
	if tbl, err := c.Table(); err != nil || len(tbl.Rows) > 16 {
		t.Errorf("the table has %d rows for 2 replicas, %v", len(tbl.Rows), err)
	}
}
