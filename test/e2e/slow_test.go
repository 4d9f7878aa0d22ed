// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/journal"
)

// The tests in this file have a server that is slow, or fails some requests.

const defaultLeaseDuration = time.Minute

// slowScene has replicas at knative's default timings, with 30 guards, all behind one proxy.
type slowScene struct {
	*rig.Cluster
	keys  []string
	proxy *rig.Proxy
}

func newSlowScene(t rig.T, names ...string) *slowScene {
	s := &slowScene{Cluster: rig.Start(t, rig.Options{})}
	s.SetTiming(defaultLeaseDuration, 40*time.Second, 10*time.Second, "buckets", "10")
	spec := rig.Busy
	spec.Work.Duration = time.Second
	s.keys, s.proxy = s.Populate(rig.Tenants(24), 1, spec), s.Proxy()
	for _, name := range names {
		s.start(name)
	}
	s.WaitLevel(len(s.keys), s.Replicas...)
	return s
}

func (s *slowScene) start(name string) *rig.Replica {
	return s.Leased(name, "--passive", "--idle-controllers=2", "--threads=24", s.proxy.Env)
}

// It lasts until the guards have been renewed. Nothing writes to a Widget or a
// ConfigMap meanwhile, so it also shows that a quiet cache is not taken for stale.
func TestLatencyPausesNobody(t *testing.T) {
	t.Parallel()
	s := newSlowScene(t, "a", "b", "c")
	demoted := len(rig.Count(journal.Demoted, s.Replicas...))
	s.proxy.Switch(rig.Delay(time.Second, 3*time.Second))
	rig.Sleep(t, 5*defaultLeaseDuration/2)
	wantUndisturbed(t, s.Replicas...)
	if now := len(rig.Count(journal.Demoted, s.Replicas...)); now != demoted {
		t.Errorf("%d keys were demoted", now-demoted)
	}
	s.CheckSafety(s.Replicas...)
}

// The timings are in the proportions of knative's defaults. One case has writes
// of several seconds, which would outlast a deadline that does not follow the timings.
func TestRowsMoveWhileLeaseWritesAreSlow(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ retry, write time.Duration }{
		"half a retry period": {time.Second, time.Second / 2},
		"a whole one":         {5 * time.Second, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{})
			c.SetTiming(6*tc.retry, 4*tc.retry, tc.retry)
			keys := c.Populate(rig.Tenants(24), 1, rig.Busy)
			proxy := c.Proxy()
			proxy.Set(rig.SlowLeaseWrites(tc.write))
			leaver := c.Leased("a", "--passive", proxy.Env)
			heir := c.Leased("b", "--passive", proxy.Env)
			c.WaitLevel(len(keys), leaver, heir)
			c.WaitResumed(keys, time.Now(), leaver, heir)

			leaver.Stop()
			c.WaitResumed(keys, time.Now(), heir)
			c.CheckSafety(leaver, heir)
		})
	}
}

// throttledJoinAndStop returns how long a join takes to level, and a stop to exit.
func throttledJoinAndStop(t rig.T) (level, exit time.Duration) {
	s := newSlowScene(t, "a", "b")
	joiner := s.start("c")
	// sharedmain itself gives up on a version check that is refused.
	joiner.WaitForLog("Starting configmap watcher")
	s.proxy.Switch(throttled())
	began := time.Now()
	rig.EventuallyWithin(t, 5*defaultLeaseDuration, "the newcomer owns Widgets", func() error { return positive(joiner.State().Owned) })
	s.WaitLevel(len(s.keys), s.Replicas...)
	level = time.Since(began)

	began = time.Now()
	// The kubelet's part.
	kill := time.AfterFunc(30*time.Second, s.Replicas[0].Kill)
	s.Replicas[0].Stop()
	kill.Stop()
	exit = time.Since(began)
	s.WaitResumed(s.keys, time.Now(), s.Live()...)
	s.CheckSafety(s.Replicas...)
	return level, exit
}

func TestJoinAndStopOnAThrottledServer(t *testing.T) {
	t.Parallel()
	level, exit := throttledJoinAndStop(t)
	t.Logf("level after %v; exited after %v", level, exit)
}

func BenchmarkThrottledServer(b *testing.B) {
	level, exit := throttledJoinAndStop(b)
	rig.Report(b, "lease-durations-to-level", level.Seconds()/defaultLeaseDuration.Seconds(), 5)
	rig.Report(b, "s-to-exit", exit.Seconds(), 30)
}

func TestAnyOneLeaseRequestMayHang(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	const lease = 10 * time.Second
	c.SetTiming(lease, 8*time.Second, time.Second)
	s := steadyIn(c, 1)
	s.stall(s.keys[0], time.Hour, false)
	for _, match := range []func(*http.Request) bool{
		func(req *http.Request) bool {
			return rig.IsLeaseWrite(req) && strings.Contains(req.URL.Path, ".bucket-")
		},
		func(req *http.Request) bool { return rig.IsList(req, "leases") },
		func(req *http.Request) bool { return rig.IsLeaseWrite(req) && strings.Contains(req.URL.Path, "-of-") },
	} {
		rule, hung := rig.HangOnce(match)
		s.proxy.Switch(rule)
		rig.Eventually(t, "the request hangs", func() error { return equal(hung(), true) })
		rig.Sleep(t, lease)
		wantUndisturbed(t, s.victim)
	}
}

func killAmidErrors(s *scene) time.Duration {
	dead, third := s.Replicas[1], s.Replicas[2]
	// The victim is left as the only one that can take the rows.
	third.Stop()
	s.WaitLevel(len(s.keys), s.Live()...)
	var requests atomic.Int64
	s.proxy.Switch(func(w http.ResponseWriter, _ *http.Request) bool {
		return requests.Add(1)%5 == 0 && rig.Refuse(w, apierrors.NewServiceUnavailable("one in five"))
	})
	dead.Kill()
	return s.WaitResumed(s.keys, time.Now(), s.victim)
}
