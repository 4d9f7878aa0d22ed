// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// byOwner caches an object at its own name, and at its owner's.
var byOwner = Config{Key: hashrange.Owner, Place: func(obj metav1.Object) hashrange.Place {
	place := hashrange.At(hashrange.Hash(obj.GetName()))
	for _, ref := range obj.GetOwnerReferences() {
		place.Also = hashrange.Hash(ref.Name)
	}
	return place
}}

// child is an object in the namespace n. With no owner it is an orphan.
func child(name, owner string, version int) corev1.ConfigMap {
	obj := object("n", name, version)
	if obj.UID = types.UID(name); owner != "" {
		obj.OwnerReferences = []metav1.OwnerReference{{Name: owner}}
	}
	return obj
}

// owning runs test on an informer that holds the name a. That has a child x, and b has a child y.
func owning(t *testing.T, cfg Config, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, cfg)
		f.hold("a")
		f.page(10, "", child("a", "", 1), child("b", "", 2), child("x", "a", 3), child("y", "b", 4))
		f.wantHeard("add n/a@1", "add n/x@3")
		test(t, f)
	})
}

// answer says how a Get in the namespace n ends.
func (f *fixture) answer(name string) string {
	switch _, err := f.lister.ConfigMaps("n").Get(name); {
	case err == nil:
		return "found"
	case apierrors.IsNotFound(err):
		return "NotFound"
	case errors.Is(err, ErrNotHeld):
		return "not held"
	default:
		return "failed"
	}
}

func (f *fixture) wantAnswer(name, want string) {
	f.t.Helper()
	if got := f.answer(name); got != want {
		f.t.Errorf("Get(%q): %s, want %s", name, got, want)
	}
}

func TestOwnerKeyTellsAbsentFromElsewhere(t *testing.T) {
	owning(t, byOwner, func(t *testing.T, f *fixture) {
		f.wantAnswer("x", "found")
		f.wantAnswer("y", "not held")
		f.wantAnswer("z", "NotFound")
		f.event(watch.Added, child("z", "b", 11))
		f.event(watch.Deleted, child("y", "b", 12))
		f.wantAnswer("z", "not held")
		f.wantAnswer("y", "NotFound")
		f.wantHeard()
		if got := f.Stats().NotHeld; got != 2 {
			t.Errorf("%d lookups were counted, want 2", got)
		}
		// With no range there is no watch, so nothing is known.
		f.hold()
		f.wantAnswer("y", "not held")
	})
}

func TestChangeOfOwnerIsNoDeletion(t *testing.T) {
	owning(t, byOwner, func(_ *testing.T, f *fixture) {
		f.event(watch.Modified, child("y", "a", 11))
		f.event(watch.Modified, child("x", "", 12))
		f.wantHeard("add n/y@11", "update n/x@12")
		f.wantCached("n/a", "n/y")
		f.wantAnswer("x", "not held")

		// The owner's children stay with its name.
		f.event(watch.Deleted, child("a", "", 13))
		f.wantHeard("delete n/a@13")
		f.wantCached("n/y")
	})
}

func TestNameThatWasRecreatedUnheard(t *testing.T) {
	owning(t, byOwner, func(_ *testing.T, f *fixture) {
		f.failWatch(apierrors.NewResourceExpired("too old"))
		again := child("x", "b", 15)
		again.UID = "another"
		f.page(20, "", child("a", "", 1), again)
		f.wantHeard("missed n/x@3")
		f.wantAnswer("x", "not held")
		f.wantAnswer("y", "NotFound")
	})
}

func TestKeptKeysHearEventsDuringAGain(t *testing.T) {
	owning(t, byOwner, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		f.page(20, "more", child("a", "", 1), child("b", "", 2))
		f.event(watch.Modified, child("x", "a", 21))
		f.event(watch.Deleted, child("y", "b", 22))
		f.wantHeard("add n/b@2", "update n/x@21")
		f.wantSynced("a")
		f.page(20, "", child("x", "a", 3), child("y", "b", 4))
		f.wantHeard()
		f.wantSynced("a", "b")
		if got := f.last(&f.watches); got.Options.ResourceVersion != "22" || got.ShardSelector != "" {
			t.Errorf("watching with %+v, want all from the last event", got)
		}
	})
}

func TestUndecodableChildHoldsItsOwnerBack(t *testing.T) {
	cfg := byOwner
	cfg.Lenient = &Lenient{Example: &corev1.ConfigMap{}, List: func(context.Context, Request) (*unstructured.UnstructuredList, error) {
		return nil, errors.ErrUnsupported
	}}
	owning(t, cfg, func(t *testing.T, f *fixture) {
		send := func(owner string, version int) {
			bad := &unstructured.Unstructured{Object: map[string]any{"kind": "ConfigMap", "data": 7}}
			bad.SetNamespace("n")
			bad.SetName("z")
			bad.SetResourceVersion(fmt.Sprint(version))
			bad.SetOwnerReferences([]metav1.OwnerReference{{Name: owner}})
			f.locked(func() { f.watcher.Modify(bad) })
			synctest.Wait()
		}
		send("a", 11)
		if diff := cmp.Diff(Undecodable{Keys: []string{"n/z"}, Hashes: only("a", "z")}, f.Status().Undecodable); diff != "" {
			t.Errorf("Undecodable (-want +got):\n%s", diff)
		}
		f.wantAnswer("z", "failed")
		if send("b", 12); len(f.Status().Undecodable.Keys) > 0 {
			t.Error("another replica's object holds keys back")
		}
		f.wantAnswer("z", "not held")
	})
}

// BenchmarkDirectory reports the most that one object costs, over sizes between two doublings of the map.
func BenchmarkDirectory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var most float64
	for b.Loop() {
		before, d := heap(), newDirectory()
		for i := 1; i <= 200_000; i++ {
			obj := object("n", fmt.Sprint(strings.Repeat("long", 60), i), i)
			if d.put(d.digest(keyOf(&obj)), describe(&obj)); i%5000 == 0 {
				most = max(most, (heap()-before)/float64(i))
			}
		}
		runtime.KeepAlive(d)
	}
	b.ReportMetric(most, "B/object")
}
