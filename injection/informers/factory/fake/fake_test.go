// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package fake_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	kubeclient "knative.dev/pkg/client/injection/kube/client/fake"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	rtesting "knative.dev/pkg/reconciler/testing"

	"github.com/knshard/knshard/injection/informers/factory/fake"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
)

// lowerHalf has the namespaces "aa" and "ab", and not "default".
const lowerHalf = "shardRange(object.metadata.namespace, '0x0', '0x8000000000000000')"

func TestWhatIsCached(t *testing.T) {
	type decorator = func(context.Context) context.Context
	sharded := func(ctx context.Context) context.Context { return sharding.WithShardSelector(ctx, lowerHalf) }
	all := []string{"aa/pod", "ab/pod", "default/pod"}
	for name, tc := range map[string]struct {
		decorators []decorator
		want       []string
	}{
		"no decorator": {nil, all},
		"selector":     {[]decorator{sharded}, all[:2]},
		"namespace scope": {
			[]decorator{sharded, func(ctx context.Context) context.Context { return injection.WithNamespaceScope(ctx, "ab") }}, all[1:2],
		},
		"full cache": {
			[]decorator{sharded, func(ctx context.Context) context.Context { return sharding.WithFullCache(ctx, &corev1.Pod{}) }}, all,
		},
		"lease mode": {[]decorator{func(ctx context.Context) context.Context { return bucket.WithLeases(ctx, "test") }}, all},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel, injected := rtesting.SetupFakeContextWithCancel(t, tc.decorators...)
			for _, namespace := range []string{"aa", "ab", "default"} {
				if err := kubeclient.Get(ctx).Tracker().Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pod"}}); err != nil {
					t.Fatal(err)
				}
			}
			stop, stopInformers := context.WithCancel(ctx)
			wait, err := rtesting.RunAndSyncInformers(stop, injected...)
			defer func() { stopInformers(); cancel(); wait() }()
			if err != nil {
				t.Fatal(err)
			}
			got := fake.Get(ctx).Core().V1().Pods().Informer().GetStore().ListKeys()
			if diff := cmp.Diff(tc.want, slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("cached (-want +got):\n%s", diff)
			}
		})
	}
}

func TestForResourceIsSharded(t *testing.T) {
	ctx, _ := rtesting.SetupFakeContext(t, func(ctx context.Context) context.Context {
		return sharding.WithShardSelector(ctx, lowerHalf)
	})
	secrets, err := fake.Get(ctx).ForResource(corev1.SchemeGroupVersion.WithResource("secrets"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := secrets.Lister().ByNamespace("default").Get("x"); !sharding.IsNotHeld(err) {
		t.Errorf("Get() error = %v, want one for which IsNotHeld is true", err)
	}
}

func TestImportAloneChangesNothing(t *testing.T) {
	ctx, injected := rtesting.SetupFakeContext(t)
	stock := informers.NewSharedInformerFactory(nil, controller.DefaultResyncPeriod)
	if got := fake.Get(ctx); reflect.TypeOf(got) != reflect.TypeOf(stock) || len(injected) != 1 {
		t.Errorf("got a %T and %d informers, want the stock factory and the one for Pods", got, len(injected))
	}
}
