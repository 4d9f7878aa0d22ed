// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package reconciler

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client/fake"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/fake"
	rtesting "knative.dev/pkg/reconciler/testing"

	_ "github.com/knshard/knshard/injection/informers/factory/fake"
	"github.com/knshard/knshard/injection/sharding"
)

func TestShardedCache(t *testing.T) {
	ctx, cancel, informers := rtesting.SetupFakeContextWithCancel(t, func(ctx context.Context) context.Context {
		return sharding.WithShardSelector(ctx, "shardRange(object.metadata.namespace, '0x0', '0x8000000000000000')")
	})
	NewController(ctx, nil)
	for _, namespace := range []string{"aa", "default"} {
		if err := kubeclient.Get(ctx).Tracker().Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "x"}}); err != nil {
			t.Fatal(err)
		}
	}
	wait, err := rtesting.RunAndSyncInformers(ctx, informers...)
	defer func() { cancel(); wait() }()
	if err != nil {
		t.Fatal(err)
	}

	configMaps := configmapinformer.Get(ctx)
	if keys := configMaps.Informer().GetStore().ListKeys(); !slices.Equal(keys, []string{"aa/x"}) {
		t.Errorf("cached %v, want aa/x alone", keys)
	}
	if _, err := configMaps.Lister().ConfigMaps("default").Get("x"); !sharding.IsNotHeld(err) {
		t.Errorf("Get() error = %v, want not held", err)
	}
}
