// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
)

// The tests in this file are about who may be given rows.

// watchTable returns a function that fails if a table since has given the pod's bucket a hash that it lacked.
func watchTable(c *rig.Cluster, pod string) (wantNoGain func()) {
	t := c.T
	bucket, _, err := c.Bucket(pod)
	rig.Check(t, err)
	first := c.ListLeases(table.RoleTable)[0]
	decode := func(l *coordinationv1.Lease) table.Table {
		decoded, err := table.Decode(l.Annotations[table.TableAnnotation])
		rig.Check(t, err)
		return decoded
	}
	had := decode(&first).Shares()[bucket.UID]
	w, err := c.Leases().Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + first.Name, ResourceVersion: first.ResourceVersion})
	rig.Check(t, err)
	return func() {
		t.Helper()
		defer w.Stop()
		last := c.ListLeases(table.RoleTable)[0]
		for l := &first; l.ResourceVersion != last.ResourceVersion; {
			event := <-w.ResultChan()
			rig.Check(t, equal(event.Type, watch.Modified))
			l = event.Object.(*coordinationv1.Lease)
			if gained := decode(l).Shares()[bucket.UID].Minus(had); !gained.Empty() {
				t.Fatalf("%s, which is dead, was given %v", pod, gained)
			}
		}
	}
}

// These keep the proportions of knative's default timings, at a quarter of their length.
const quarterLease = defaultLeaseDuration / 4

func steadyAtQuarterTimings(t rig.T) *scene {
	c := rig.Start(t, rig.Options{})
	c.SetTiming(quarterLease, 10*time.Second, 2500*time.Millisecond)
	return steadyIn(c, 3)
}

// stopAfterAKill returns how long the keys of the replica that stopped waited.
func stopAfterAKill(t rig.T) time.Duration {
	s := steadyAtQuarterTimings(t)
	dead, leaver := s.Replicas[0], s.Replicas[1]
	wantNoGain := watchTable(s.Cluster, dead.Name)
	dead.Kill()
	rig.Sleep(t, quarterLease/12)
	took := s.pauseOfStop(leaver)
	wantNoGain()
	s.CheckSafety(s.Replicas...)
	return took
}

// killAfterAKill returns how long the keys of the first replica waited.
func killAfterAKill(t rig.T) time.Duration {
	s := steadyAtQuarterTimings(t)
	first, second, heir := s.Replicas[0], s.Replicas[1], s.Replicas[2]
	wantNoGain := watchTable(s.Cluster, second.Name)
	began := time.Now()
	first.Kill()
	rig.Sleep(t, quarterLease*35/60)
	second.Kill()
	took := s.WaitResumed(s.keysOf(first), began, heir)
	wantNoGain()
	s.CheckSafety(s.Replicas...)
	return took
}

func TestLeaverGivesNothingToADeadReplica(t *testing.T) {
	t.Parallel()
	stopAfterAKill(t)
}

func TestDeadReplicaInheritsNothingFromAnother(t *testing.T) {
	t.Parallel()
	killAfterAKill(t)
}

func BenchmarkSecondLoss(b *testing.B) {
	b.Run("stop", func(b *testing.B) { rig.Report(b, "s-to-resume", stopAfterAKill(b).Seconds(), 3) })
	b.Run("kill", func(b *testing.B) {
		rig.Report(b, "s-to-resume", killAfterAKill(b).Seconds(), quarterLease.Seconds()+2)
	})
}

// Under the UID key a replica with no rows reads no Widget, so only a trial can show the lack.
func TestReplicaShortOfRightsIsNotReadyAndGetsNothing(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 1, "--by-uid")
	kubeconfig := s.ServiceAccount("short")
	rule := func(verb string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: []string{verb}, APIGroups: []string{"*"}, Resources: resources}
	}
	grant(s.Cluster, "short", rule("*", "configmaps", "leases"), rule("list", "widgets"))
	before := s.WaitQuiet()
	arg, probe := readiness(s.Cluster)
	short := s.Leased("short", "--by-uid", "KUBECONFIG="+kubeconfig, arg)
	short.WaitForLog("cannot watch resource")
	rig.Sleep(t, leaseDuration)
	if after := s.WaitQuiet(); probe() == nil || after.Epoch != before.Epoch {
		t.Errorf("its probe gives %v, and the epoch went from %d to %d", probe(), before.Epoch, after.Epoch)
	}

	grant(s.Cluster, "short", rule("*", "widgets", "widgets/status"))
	rig.Eventually(t, "it is ready", probe)
	s.WaitLevel(len(s.keys), s.Replicas...)
	s.CheckSafety(s.Replicas...)
}

func TestCrashLoopDoesNotPutOffAFairShare(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.SetTiming(2*leaseDuration, 2*rig.RenewDeadline, 2*rig.RetryPeriod)
	s := steadyIn(c, 1)
	crash := func() {
		looper := s.Leased("looper")
		looper.WaitForLog("Joined")
		looper.Kill()
	}
	crash()
	joiner := s.Leased("joiner")
	rig.Eventually(t, "the healthy newcomer has its half", func() error {
		crash()
		return equal(joiner.State().Owned, len(s.keys)/2)
	})
	s.WaitResumed(s.keys, time.Now(), s.victim, joiner)
	s.CheckSafety(s.Replicas...)
}

func TestSecondProgramUnderOneComponentNameIsRefused(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	other := s.Leased("other", "--widgets=false", "--idle-controllers=1")
	wantRefusal(t, other, "has no controller in common", "component name of its own")
	s.WaitResumed(s.keys, time.Now(), s.Live()...)

	// A release that adds a controller rolls, and so does the next, which drops it.
	for release, args := range [][]string{{"--idle-controllers=1"}, nil} {
		for i, old := range s.Live() {
			ready(s.Cluster, fmt.Sprintf("release%d-%d", release, i), args...)
			old.Stop()
		}
		s.WaitLevel(len(s.keys), s.Live()...)
		s.WaitResumed(s.keys, time.Now(), s.Live()...)
	}
	s.CheckSafety(s.Replicas...)
}

func TestTimingsThatStockAcceptsAreAccepted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(2), 1, rig.Busy)
	for i, seconds := range [][3]int{{60, 59, 45}, {15, 14, 11}, {100, 90, 20}, {60, 40, 10}} {
		d := func(i int) time.Duration { return time.Duration(seconds[i]) * time.Second }
		c.SetTiming(d(0), d(1), d(2))
		r := c.Leased(fmt.Sprint("replica-", i), fmt.Sprint("--component=timing-", i), "--passive")
		r.WaitForLog("Synced rows")
		c.WaitResumed(keys, time.Time{}, r)
		if logged, want := strings.Contains(r.Log(), "Shortening renew-deadline"), seconds[1] != 40; logged != want {
			t.Errorf("%d: logged a shortened deadline: %v, want %v", seconds, logged, want)
		}
		r.Stop()
	}
}
