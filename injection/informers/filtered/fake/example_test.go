// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package fake_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client/fake"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod/filtered/fake"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"

	_ "github.com/knshard/knshard/injection/informers/filtered/fake"
	"github.com/knshard/knshard/injection/sharding"
)

func Example() {
	ctx, cancel := context.WithCancel(filteredfactory.WithSelectors(context.Background(), "app=web"))
	ctx = sharding.WithShardSelector(ctx, "shardRange(object.metadata.namespace, '0x0', '0x8000000000000000')")
	ctx, informers := injection.Fake.SetupInformers(ctx, &rest.Config{})

	for _, pod := range []metav1.ObjectMeta{
		{Namespace: "aa", Name: "held", Labels: map[string]string{"app": "web"}},
		{Namespace: "aa", Name: "other-label"},
		{Namespace: "default", Name: "other-shard", Labels: map[string]string{"app": "web"}},
	} {
		if err := kubeclient.Get(ctx).Tracker().Add(&corev1.Pod{ObjectMeta: pod}); err != nil {
			log.Fatal(err)
		}
	}
	if err := controller.StartInformers(ctx.Done(), informers...); err != nil {
		log.Fatal(err)
	}
	fmt.Println(podinformer.Get(ctx, "app=web").Informer().GetStore().ListKeys())
	cancel()
	// Output: [aa/held]
}
