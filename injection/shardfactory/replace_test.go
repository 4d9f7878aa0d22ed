// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory_test

import (
	"testing"

	"k8s.io/client-go/rest"
	stockfiltered "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/injection/informers/factory"
	"github.com/knshard/knshard/injection/informers/filtered"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/adapter"
)

// A release of client-go may give its factory a field that differs between any two. "make compat" would show that here.
func TestKnativesFactoriesAreNotTakenForTheProgramsOwn(t *testing.T) {
	half, _ := sharding.Selector(sharding.NamespaceKey, 0, 2)
	ctx := sharding.WithShardSelector(stockfiltered.WithSelectors(t.Context(), "app"), half)
	ctx, _ = injection.Default.SetupInformers(ctx, &rest.Config{})
	factory.Get(ctx).Core().V1().Secrets().Informer()
	filtered.Get(ctx, "app").Core().V1().Pods().Informer()
	if p := adapter.GetParts(ctx); len(p.Replica.Informers.All()) != 2 || len(p.Coverage.Whole()) > 0 {
		t.Errorf("%d informers are sharded, and these are whole: %q", len(p.Replica.Informers.All()), p.Coverage.Whole())
	}
}
