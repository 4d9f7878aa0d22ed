// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"flag"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

const (
	leaseDuration = rig.LeaseDuration
	drainLimit    = 2 * time.Second
)

type fault struct {
	gate   rig.Gate
	target time.Duration
	// inject causes the fault, and returns how long work took to resume.
	inject func(*scene) time.Duration
}

var faults = map[string]fault{
	"SIGTERM":   {target: time.Second + rig.Busy.Work.Duration, inject: func(s *scene) time.Duration { return s.pauseOfStop(s.victim) }},
	"SIGKILL":   {target: leaseDuration + 2*time.Second, inject: func(s *scene) time.Duration { return s.takeover(s.victim.Kill) }},
	"partition": {target: leaseDuration + 2*time.Second, inject: partition},
	"SIGSTOP":   {target: leaseDuration + 2*time.Second, inject: freeze},

	"Leases deleted": {target: 2*leaseDuration + 4*time.Second, inject: deleteLeases},
	"table garbled":  {target: 2*leaseDuration + 4*time.Second, inject: garbleTable},

	"restart with the gate turned off": {target: 2 * leaseDuration, inject: restart(rig.GateOff, 0, "Filtering by namespace")},
	"restart with the gate turned on":  {gate: rig.GateOff, target: 2 * leaseDuration, inject: restart(rig.GateOn, 0, "Filtering on the server")},
	"long outage":                      {target: 2 * leaseDuration, inject: restart(rig.GateOn, 3*leaseDuration, "Filtering on the server")},

	"reconcile that never returns": {target: drainLimit + 2*time.Second, inject: stuckReconcile},
	"new owner cannot sync":        {target: leaseDuration + 2*time.Second, inject: forbidLists},

	"undecodable object":           {target: 2 * time.Second, inject: undecodableComesAndGoes},
	"watch with no headers":        {target: 17 * time.Second, inject: watchWithNoHeaders},
	"SIGKILL amid 503s":            {target: 3 * leaseDuration, inject: killAmidErrors},
	"etcd restored":                {target: 2 * leaseDuration, inject: restoreWithAllAlive},
	"etcd restored, with one dead": {target: 2*leaseDuration + 4*time.Second, inject: restoreWithOneDead},
}

func (f fault) run(t rig.T, opts rig.Options, args ...string) time.Duration {
	t.Helper()
	s := steady(t, opts, 3, append(args, "--drain-limit="+drainLimit.String())...)
	took := f.inject(s)
	s.WaitLevel(len(s.keys), s.Live()...)
	s.WaitResumed(s.keys, time.Now(), s.Live()...)
	s.WaitReconciled()
	s.WaitExact(s.Live()...)
	s.CheckSafety(s.Replicas...)
	return took
}

func TestFault(t *testing.T) {
	t.Parallel()
	for _, name := range sortedKeys(faults) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faults[name].run(t, rig.Options{Gate: faults[name].gate})
		})
	}
}

func BenchmarkRecovery(b *testing.B) {
	for _, name := range sortedKeys(faults) {
		b.Run(name, func(b *testing.B) {
			f := faults[name]
			rig.Report(b, "s-to-resume", f.run(b, rig.Options{Gate: f.gate}).Seconds(), f.target.Seconds())
		})
	}
}

var oldServer = flag.String("old-server", "", "A folder with a kube-apiserver that has no sharding.")

func TestOldServer(t *testing.T) {
	if *oldServer == "" {
		t.Skip(`"make test-old-server" runs this`)
	}
	fault{inject: func(s *scene) time.Duration {
		version, err := s.Kube.Discovery().ServerVersion()
		rig.Check(t, err)
		t.Log("server:", version)
		s.victim.WaitForLog("Filtering by namespace")
		s.takeover(s.victim.Stop)
		s.Replicas[1].Kill()
		s.Leased("d", rig.AcceptOldServer)
		return 0
	}}.run(t, rig.Options{Gate: rig.GateUnknown, Assets: *oldServer}, rig.AcceptOldServer)
}

// takeover returns how long after cause the others had all of the victim's keys.
func (s *scene) takeover(cause func()) time.Duration {
	began := time.Now()
	cause()
	return s.WaitResumed(s.keysOf(s.victim), began, s.Replicas[1:]...)
}

// pauseOfStop returns the longest that a key of r went without a reconcile when r stopped.
func (s *scene) pauseOfStop(r *rig.Replica) time.Duration {
	began, keys := time.Now(), s.keysOf(r)
	r.Stop()
	s.WaitResumed(keys, time.Now(), s.Live()...)
	return rig.LongestPause(keys, began, time.Now(), s.Replicas...)
}

func partition(s *scene) time.Duration {
	took := s.takeover(func() { s.proxy.Set(rig.Partition) })
	s.proxy.Set(nil)
	s.victim.WaitForLog("was fenced")
	return took
}

func freeze(s *scene) time.Duration {
	key := s.keysOf(s.victim)[0]
	s.stall(key, time.Hour, false)
	took := s.takeover(s.victim.Freeze)
	thawed := time.Now()
	s.victim.Thaw()

	s.victim.WaitForLog("was fenced")
	s.WaitJoined(s.victim)
	bucket, _, err := s.Bucket(s.victim.Name)
	rig.Check(s.T, err)
	rig.Eventually(s.T, "the long reconcile is cancelled", func() error { return positive(rig.Count(journal.Cancelled, s.victim)[key]) })
	for key, runs := range rig.Runs(s.victim) {
		if slices.ContainsFunc(runs, func(r rig.Run) bool { return r.Start.After(thawed) && r.Start.Before(bucket.Spec.AcquireTime.Time) }) {
			s.T.Fatalf("on waking it began a reconcile of %s", key)
		}
	}
	return took
}

// afterReset returns how long after cause all keys were reconciled under the next table.
func (s *scene) afterReset(cause func()) time.Duration {
	began := time.Now()
	cause()
	for _, r := range s.Replicas {
		r.WaitForLog("dropping every row")
	}
	dropped := time.Now()
	return dropped.Sub(began) + s.WaitResumed(s.keys, dropped, s.Replicas...)
}

func deleteLeases(s *scene) time.Duration {
	return s.afterReset(s.DeleteLeases)
}

func garbleTable(s *scene) time.Duration {
	took := s.afterReset(func() {
		l := &s.ListLeases(table.RoleTable)[0]
		l.Annotations[table.TableAnnotation] = `{"version":1,"key":"namespace","rows":"oops"}`
		_, err := s.Leases().Update(s.T.Context(), l, metav1.UpdateOptions{})
		rig.Check(s.T, err)
	})
	if !slices.ContainsFunc(s.Replicas, func(r *rig.Replica) bool { return strings.Contains(r.Log(), "The table is unreadable") }) {
		s.T.Fatalf("no replica reported the table")
	}
	return took
}

func restart(gate rig.Gate, outage time.Duration, mode string) func(*scene) time.Duration {
	return func(s *scene) time.Duration {
		before := s.WaitQuiet()
		s.RestartServer(gate, func() { rig.Sleep(s.T, outage) })
		ready := time.Now()
		for _, r := range s.Replicas {
			key := strings.Replace(s.keysOf(r)[0], "/", "/new-", 1)
			rig.Eventually(s.T, "a Widget can be created", func() error { return s.CreateWidget(key, rig.Busy) })
			s.keys = append(s.keys, key)
		}
		took := s.WaitResumed(s.keys, ready, s.Replicas...)
		for _, r := range s.Replicas {
			r.WaitForLog(mode)
		}
		rig.Sleep(s.T, leaseDuration)
		if after := s.WaitQuiet(); after.Epoch != before.Epoch || len(s.Live()) != 3 {
			s.T.Fatalf("the epoch went from %d to %d, and %d replicas run", before.Epoch, after.Epoch, len(s.Live()))
		}
		return took
	}
}

func stuckReconcile(s *scene) time.Duration {
	key := s.keysOf(s.victim)[0]
	s.stall(key, time.Hour, true)
	took := s.takeover(func() {
		s.victim.Terminate()
		s.victim.WaitForLog(`ignore their cancelled context; handing over regardless","knative.dev/pod":"a","keys":["` + key)
	})
	// As the kubelet would, at the end of the grace period.
	s.victim.Kill()
	s.victim.Excuse(key)
	return took
}

// forbidLists returns how long keys waited after the victim, which cannot read them, had inherited them.
func forbidLists(s *scene) time.Duration {
	s.proxy.Switch(func(w http.ResponseWriter, req *http.Request) bool {
		return rig.IsList(req, "widgets") && req.URL.Query().Get("limit") != "1" &&
			rig.Refuse(w, apierrors.NewForbidden(samplev1.Resource("widgets"), "", errors.New("not today")))
	})
	gains, keys := strings.Count(s.victim.Log(), "Gained rows"), s.keysOf(s.Replicas[1])
	s.Replicas[1].Kill()
	rig.Eventually(s.T, "the victim has inherited rows", func() error { return positive(strings.Count(s.victim.Log(), "Gained rows") - gains) })
	took := s.WaitResumed(keys, time.Now(), s.Replicas[2])
	if log := s.victim.Log(); !strings.Contains(log, "Rows have not synced") || !strings.Contains(log, "not today") {
		s.T.Fatalf("it must say why it has given them up")
	}
	s.proxy.Switch(nil)
	return took
}

// Restarting the server empties its watch cache, so the 410 is a real one.
func TestHistoryCompactedDuringARangeChange(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 2)
	gone, changed := s.keysOf(s.victim)[0], s.keysOf(s.victim)[1]
	version := s.Widgets()[changed].ResourceVersion
	s.proxy.Set(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/widgets") && rig.Partition(w, req)
	})
	s.Replicas[1].Stop()
	rig.Check(t, s.PatchWidget(gone, `{"metadata":{"finalizers":null}}`))
	rig.Check(t, s.DeleteWidget(gone))
	rig.Check(t, s.TouchWidget(changed))
	s.RestartServer(rig.GateOn, func() {})
	rig.Eventually(t, "the server has forgotten the old version", func() error {
		w, err := s.Sample.SampleV1().Widgets("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			return err
		}
		defer w.Stop()
		event := <-w.ResultChan()
		return equal(event.Type == watch.Error && apierrors.IsResourceExpired(apierrors.FromObject(event.Object)), true)
	})

	s.proxy.Set(nil)
	s.WaitExact(s.victim)
	s.WaitResumed(sortedKeys(s.Widgets()), time.Now(), s.victim)
	s.CheckSafety(s.Replicas...)
	if deleted := rig.Count(journal.Deleted, s.Replicas...); len(deleted) != 1 || deleted[gone] != 1 {
		t.Errorf("delete handlers fired for %v, want %s once", deleted, gone)
	}
}

// BenchmarkHandoverPause is the longest that any of 1,000 busy keys waits while replicas join and leave.
func BenchmarkHandoverPause(b *testing.B) {
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		b.Run(string(gate), func(b *testing.B) {
			c := rig.Start(b, rig.Options{Gate: gate})
			keys := c.Populate(rig.Tenants(100), 10, rig.Tireless)
			c.Leased("a", "--threads=1000")
			c.WaitReconciled()
			began := time.Now()
			for _, name := range []string{"b", "c"} {
				c.Leased(name, "--threads=1000")
				c.WaitLevel(len(keys), c.Replicas...)
			}
			c.Replicas[0].Stop()
			c.WaitResumed(keys, time.Now(), c.Live()...)
			c.CheckSafety(c.Replicas...)
			rig.Report(b, "s-longest-pause", rig.LongestPause(keys, began, time.Now(), c.Replicas...).Seconds(), 1)
		})
	}
}
