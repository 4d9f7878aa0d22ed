// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/reconciler/bucket"
)

func TestOwnsWithMainsContextFollowsTheLeases(t *testing.T) {
	main, pod := bucket.WithLeases(t.Context(), "app", bucket.WithoutMemoryLimit()), &corev1.Pod{}
	if sharding.Owns(main, pod) {
		t.Error("it owns an object before injection")
	}
	injected, _ := injection.Default.SetupInformers(main, &rest.Config{})
	if sharding.Owns(main, pod) {
		t.Error("it owns an object before it has rows")
	}
	adapter.GetParts(injected).Replica.Engine.Assign(protocol.Assignment{Cache: hashrange.All(), Admit: hashrange.All(), Until: time.Now().Add(time.Hour)})
	if !sharding.Owns(main, pod) {
		t.Error("it does not own an object in its rows")
	}
}

func TestLeaseModeOwnsEverythingAmongFakes(t *testing.T) {
	ctx, _ := injection.Fake.SetupInformers(bucket.WithLeases(t.Context(), "app", bucket.WithoutMemoryLimit()), &rest.Config{})
	if !sharding.Owns(ctx, &corev1.Pod{}) {
		t.Error("it does not own an object")
	}
}
