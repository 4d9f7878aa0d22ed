// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package fake_test

import (
	"testing"
	"testing/synctest"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	fakeclient "knative.dev/pkg/client/injection/kube/client/fake"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/injection/informers/factory/fake"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/cache/informertest"
)

func TestAgreesWithStock(t *testing.T) {
	// One of these sleeps by a time that was read outside the bubble.
	defer func(handlers []utilruntime.ErrorHandler) { utilruntime.ErrorHandlers = handlers }(utilruntime.ErrorHandlers) //nolint:reassign // it is there to be replaced
	utilruntime.ErrorHandlers = nil                                                                                     //nolint:reassign // as above
	informertest.UnderEachGate(t, func(t *testing.T) { informertest.Compare(t, fakeFactory, synctest.Test) })
}

func fakeFactory(t *testing.T, sharded bool) (informers.SharedInformerFactory, kubernetes.Interface) {
	ctx := t.Context()
	if sharded {
		everything, _ := sharding.Selector(sharding.NamespaceKey, 0, 1)
		ctx = sharding.WithShardSelector(ctx, everything)
	}
	// The informers that other tests in this package import are left out.
	for _, inject := range injection.Fake.GetClients() {
		ctx = inject(ctx, &rest.Config{})
	}
	for _, inject := range injection.Fake.GetInformerFactories() {
		ctx = inject(ctx)
	}
	client := fakeclient.Get(ctx)
	client.PrependReactor("list", "ingresses", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewNotFound(networkingv1.Resource("ingresses"), "")
	})
	return fake.Get(ctx), client
}

func TestEveryMethodIsCompared(t *testing.T) {
	if methods := informertest.Untried(); len(methods) > 0 {
		t.Errorf("no scenario calls %v", methods)
	}
}
