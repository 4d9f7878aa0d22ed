// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package fake_test

import (
	"context"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	kubeclient "knative.dev/pkg/client/injection/kube/client/fake"
	rtesting "knative.dev/pkg/reconciler/testing"

	"github.com/knshard/knshard/injection/informers/factory/fake"
	"github.com/knshard/knshard/injection/sharding"
)

// The module's own client-go has only the first of these types. test/adopter runs this with later ones.
func TestTypesOfLaterClientGoAreSharded(t *testing.T) {
	admission := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	for _, kind := range []schema.GroupVersionKind{
		admission.WithKind("ValidatingAdmissionPolicy"),
		admission.WithKind("MutatingAdmissionPolicy"),
		admission.WithKind("MutatingAdmissionPolicyBinding"),
		{Group: "resource.k8s.io", Version: "v1beta2", Kind: "DeviceTaintRule"},
	} {
		t.Run(kind.Kind, func(t *testing.T) {
			empty, err := scheme.Scheme.New(kind)
			if err != nil {
				t.Skip("this client-go lacks the type")
			}
			ctx, _ := rtesting.SetupFakeContext(t, func(ctx context.Context) context.Context {
				return sharding.WithShardSelector(ctx, "shardRange(object.metadata.uid, '0x0', '0x8000000000000000')")
			})
			for _, name := range []string{"aa", "default"} {
				obj := empty.DeepCopyObject()
				obj.(metav1.Object).SetName(name)
				obj.(metav1.Object).SetUID(types.UID(name))
				if err := kubeclient.Get(ctx).Tracker().Add(obj); err != nil {
					t.Fatal(err)
				}
			}
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			generic, err := fake.Get(ctx).ForResource(resource)
			if err != nil {
				t.Fatal(err)
			}
			fake.Get(ctx).Start(t.Context().Done())
			fake.Get(ctx).WaitForCacheSync(t.Context().Done())
			t.Cleanup(fake.Get(ctx).Shutdown)
			if diff := cmp.Diff([]string{"aa"}, slices.Sorted(slices.Values(generic.Informer().GetStore().ListKeys()))); diff != "" {
				t.Errorf("cached (-want +got):\n%s", diff)
			}
		})
	}
}
