// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

func TestGainWaitsForEvictionHooks(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		forgotten := make(chan types.NamespacedName)
		OnEviction(f.GetStore(), func(key types.NamespacedName) { forgotten <- key })
		f.hold("b")
		f.page(20, "", object("b", "x", 2))
		f.event(watch.Deleted, object("b", "x", 21))
		f.wantHeard("add b/x@2", "delete b/x@21")
		f.wantSynced()
		if key := <-forgotten; key.String() != "a/x" {
			t.Errorf("the hook heard of %s, want a/x", key)
		}
		synctest.Wait()
		f.wantSynced("b")
	})
}

func TestHookHearsOfAKeyThatStaysAsAChild(t *testing.T) {
	owning(t, byOwner, func(t *testing.T, f *fixture) {
		var forgotten []string
		OnEviction(f.GetStore(), func(key types.NamespacedName) { forgotten = append(forgotten, key.Name) })
		f.hold("a", "x")
		f.page(20, "", child("a", "", 1), child("x", "a", 3), child("z", "a", 15))
		f.hold("a")
		f.event(watch.Modified, child("z", "", 21))
		f.wantCached("n/a", "n/x")
		if diff := cmp.Diff([]string{"x", "z"}, forgotten); diff != "" {
			t.Errorf("the hook heard (-want +got):\n%s", diff)
		}
	})
}
