// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ownership

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

func TestPlace(t *testing.T) {
	run, task, pod := schema.GroupKind{Group: "ci.dev", Kind: "Run"}, schema.GroupKind{Group: "ci.dev", Kind: "Task"}, schema.GroupKind{Kind: "Pod"}
	kinds := Kinds{}.
		With(Kind{Group: "ci.dev", Kind: "Run", Reconciled: true}).
		With(Kind{Group: "ci.dev", Kind: "Task", Reconciled: true}).
		With(Kind{Group: "ci.dev", Kind: "Task", Divided: true}).
		With(Kind{Kind: "Pod", Divided: true}).
		With(Kind{Kind: "Node", ClusterScoped: true, Reconciled: true})
	ref := func(apiVersion, kind string, controls bool) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "parent", Controller: &controls}}
	}
	own, parent := hashrange.HashName("ns", "child"), hashrange.HashName("ns", "parent")
	for name, tc := range map[string]struct {
		kind   schema.GroupKind
		owners []metav1.OwnerReference
		want   hashrange.Place
	}{
		"a root":                        {run, nil, hashrange.At(own)},
		"an orphan":                     {pod, nil, hashrange.At(own)},
		"a child":                       {pod, ref("ci.dev/v1", "Task", true), hashrange.At(parent)},
		"a child that is reconciled":    {task, ref("ci.dev/v1", "Run", true), hashrange.Place{Hash: own, Also: parent}},
		"an owner in another version":   {pod, ref("ci.dev/v1beta1", "Task", true), hashrange.At(parent)},
		"an owner in the core group":    {task, ref("v1", "Pod", true), hashrange.Place{Hash: own, Also: parent}},
		"an owner that is not named":    {pod, ref("apps/v1", "ReplicaSet", true), hashrange.At(own)},
		"a namesake in another group":   {pod, ref("other.dev/v1", "Task", true), hashrange.At(own)},
		"an owner that has no control":  {pod, ref("ci.dev/v1", "Task", false), hashrange.At(own)},
		"an owner that is cluster-wide": {pod, ref("v1", "Node", true), hashrange.At(hashrange.HashName("", "parent"))},
	} {
		obj := &metav1.ObjectMeta{Namespace: "ns", Name: "child", OwnerReferences: tc.owners}
		if got := kinds.Place(tc.kind, obj); got != tc.want {
			t.Errorf("%s is at %x, want %x", name, got, tc.want)
		}
		if n := testing.AllocsPerRun(1, func() { kinds.Place(tc.kind, obj) }); n > 0 {
			t.Errorf("placing %s took %v allocations", name, n)
		}
	}
}

// Replicas of different releases must agree on it.
func TestTheHashOfANameIsFixed(t *testing.T) {
	if got, want := hashrange.HashName("ci", "run-1"), uint64(0x6fd001024cfb897b); got != want {
		t.Errorf("HashName() = %#x, want %#x", got, want)
	}
}

func TestNumberedNamesSpreadEvenly(t *testing.T) {
	const names, shares = 8000, 8
	counts := make([]int, shares)
	for i := range names {
		counts[hashrange.HashName("ci", fmt.Sprint("run-", i))>>61]++
	}
	if most := slices.Max(counts); most > names/shares*11/10 {
		t.Errorf("equal ranges got %v names", counts)
	}
}
