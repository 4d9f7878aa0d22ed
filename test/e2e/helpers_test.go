// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package e2e tests knshard with real processes on a real API server. Each test
// has a server of its own. Times are measured in benchmarks, and never asserted.
package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/widget"
)

func bothGates(t *testing.T, test func(*testing.T, rig.Gate)) {
	t.Parallel()
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		t.Run(string(gate), func(t *testing.T) {
			t.Parallel()
			test(t, gate)
		})
	}
}

// scene is replicas in lease mode that are level, and whose keys are busy.
type scene struct {
	*rig.Cluster
	keys    []string
	holders map[string]*rig.Replica
	// victim is the first replica. It reaches the server through proxy.
	victim *rig.Replica
	proxy  *rig.Proxy
}

func steady(t rig.T, opts rig.Options, replicas int, args ...string) *scene {
	t.Helper()
	return steadyIn(rig.Start(t, opts), replicas, args...)
}

// steadyIn is steady for a cluster that the test has configured.
func steadyIn(c *rig.Cluster, replicas int, args ...string) *scene {
	t := c.T
	t.Helper()
	s := &scene{Cluster: c}
	s.keys, s.proxy = s.Populate(rig.Tenants(12*replicas), 1, rig.Busy), s.Proxy()
	// Children that appeared later would shift the load, and move rows under the test.
	createChildren(c, s.keys)
	s.startReplicas(replicas, args...)
	s.WaitLevel(len(s.keys), s.Replicas...)
	s.WaitReconciled()
	s.WaitQuiet()
	s.holders = s.WaitExact(s.Replicas...)
	return s
}

// startReplicas starts the victim and the others.
func (s *scene) startReplicas(replicas int, args ...string) {
	s.T.Helper()
	s.victim = s.Leased("a", append(args, s.proxy.Env)...)
	for i := 1; i < replicas; i++ {
		s.Leased(string(rune('a'+i)), args...)
	}
}

// createChildren creates ConfigMaps that the sample's filtered informer selects.
func createChildren(c *rig.Cluster, keys []string) {
	c.T.Helper()
	createChildrenOfSize(c, keys, 0)
}

func createChildrenOfSize(c *rig.Cluster, keys []string, bytes int) {
	c.T.Helper()
	data := map[string]string{"payload": strings.Repeat("x", bytes)}
	rig.Parallel(c.T, len(keys), func(i int) error {
		namespace, name, _ := strings.Cut(keys[i], "/")
		_, err := c.Kube.CoreV1().ConfigMaps(namespace).Create(c.T.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{widget.ChildLabel: "true"}}, Data: data,
		}, metav1.CreateOptions{})
		return err
	})
}

// beside returns the key of another name in key's namespace.
func beside(key, name string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace + "/" + name
}

// wantUndisturbed fails if a replica has had its reconciles cancelled, or was fenced.
func wantUndisturbed(t *testing.T, replicas ...*rig.Replica) {
	t.Helper()
	for _, r := range replicas {
		if cancelled, fenced := rig.Count(journal.Cancelled, r), strings.Contains(r.Log(), "was fenced"); len(cancelled) > 0 || fenced {
			t.Errorf("%s had reconciles of %d keys cancelled; fenced: %v", r.Name, len(cancelled), fenced)
		}
	}
}

func (s *scene) keysOf(r *rig.Replica) []string {
	return slices.DeleteFunc(slices.Clone(s.keys), func(key string) bool { return s.holders[key] != r })
}

// stall returns once key's holder is in one long reconcile of it. Later ones are short again.
func (s *scene) stall(key string, work time.Duration, stubborn bool) {
	s.T.Helper()
	setWork := func(work time.Duration, stubborn bool) {
		rig.Check(s.T, s.PatchWidget(key, fmt.Sprintf(`{"spec":{"work":%q,"stubborn":%t}}`, work, stubborn)))
	}
	setWork(work, stubborn)
	rig.Eventually(s.T, "the long reconcile runs", func() error {
		var last journal.Entry
		for _, e := range s.holders[key].Journal() {
			if e.Key == key {
				last = e
			}
		}
		if last.Event != journal.Start || time.Since(last.Time) < time.Second {
			return errors.New("it does not")
		}
		return nil
	})
	setWork(rig.Busy.Work.Duration, false)
}

func selector(t rig.T, key sharding.Key, i, n int) string {
	t.Helper()
	s, err := sharding.Selector(key, i, n)
	rig.Check(t, err)
	return s
}

// scattered returns namespace names whose hashes spread over the whole space.
func scattered(n int) []string {
	return rig.Names("%d-scattered-by-this-suffix", n)
}

func equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func positive(n int) error {
	if n <= 0 {
		return errors.New("not yet")
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}
