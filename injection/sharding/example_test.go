// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/knshard/knshard/injection/sharding"
)

func ExampleWithShardSelector() {
	ctx := sharding.WithShardSelector(context.Background(), `
		shardRange(object.metadata.namespace, "0x0", "0xC000000000000000")`)

	fmt.Println(sharding.GetShardSelector(ctx))
	for _, namespace := range []string{"a", "default"} {
		fmt.Println(namespace, sharding.Owns(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}))
	}
	// Output:
	// shardRange(object.metadata.namespace, '0x0000000000000000', '0xc000000000000000')
	// a true
	// default false
}

func ExampleSelector() {
	selector, err := sharding.Selector(sharding.UIDKey, 3, 4)
	fmt.Println(selector, err)
	// Output: shardRange(object.metadata.uid, '0xc000000000000000', '0x10000000000000000') <nil>
}

func ExampleStatefulSetSelector() {
	ctx, replicas := context.Background(), 4

	selector, err := sharding.StatefulSetSelector(sharding.UIDKey, replicas)
	if err != nil {
		log.Fatal(err)
	}
	ctx = sharding.WithShardSelector(ctx, selector)

	fmt.Println(sharding.GetShardSelector(ctx))
}

func ExampleTweakListOptions() {
	ctx := sharding.WithShardSelector(context.Background(), "shardRange(object.metadata.uid, '0x0', '0x10')")
	opts := metav1.ListOptions{LabelSelector: "app=web"}
	sharding.TweakListOptions(ctx)(&opts)
	fmt.Println(opts.LabelSelector, opts.ShardSelector)
	// Output: app=web shardRange(object.metadata.uid, '0x0000000000000000', '0x0000000000000010')
}

func ExampleWithReadThrough() {
	ctx := context.Background()

	ctx = sharding.WithReadThrough(ctx, &corev1.Secret{})

	_ = ctx // Pass it to bucket.WithLeases or sharding.WithShardSelector, and then to sharedmain.
}

func ExampleWithShareLists() {
	ctx := context.Background()

	ctx = sharding.WithShareLists(ctx, &corev1.Pod{})

	_ = ctx // Pass it to bucket.WithLeases or sharding.WithShardSelector, and then to sharedmain.
}

func ExampleWithShardedDucks() {
	ctx := context.Background()

	ctx = sharding.WithShardedDucks(ctx, schema.GroupResource{Group: "apps", Resource: "deployments"})

	_ = ctx // Pass it to bucket.WithLeases or sharding.WithShardSelector, and then to sharedmain.
}

// This goes in a controller's constructor.
func ExampleOnEviction() {
	var digests sync.Map
	pods := informers.NewSharedInformerFactory(fake.NewClientset(), 0).Core().V1().Pods()

	sharding.OnEviction(pods.Informer(), func(key types.NamespacedName) { digests.Delete(key) })
}
