// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
