// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/cache/shardcache"
)

func TestTweakGivesTheShardSelectorToShardedRequestsAlone(t *testing.T) {
	f := &Factory{labelSelector: "app=x"}
	sharded := f.tweaked(shardcache.Request{ShardSelector: "mine", Options: metav1.ListOptions{Limit: 5}})
	var whole metav1.ListOptions
	f.TweakListOptions(&whole)

	want := []metav1.ListOptions{{LabelSelector: "app=x", ShardSelector: "mine", Limit: 5}, {LabelSelector: "app=x"}}
	if diff := cmp.Diff(want, []metav1.ListOptions{sharded, whole}); diff != "" {
		t.Errorf("options (-want +got):\n%s", diff)
	}
	for range f.shardSelectors.Range {
		t.Error("a request was not forgotten")
	}
}
