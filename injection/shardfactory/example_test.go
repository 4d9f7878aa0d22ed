// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/knshard/knshard/injection/shardfactory"
	"github.com/knshard/knshard/injection/sharding"
)

// This is what generated code does.
func Example() {
	ctx := sharding.WithShardSelector(context.Background(), "shardRange(object.metadata.uid, '0x0', '0x8000000000000000')")
	ctx = shardfactory.WithFakeClients(sharding.WithFullCache(ctx, &corev1.Node{}))

	factory := shardfactory.New[kubernetes.Interface](ctx, shardfactory.Clientset[kubernetes.Interface]{
		Resources: func(c kubernetes.Interface, namespace string) []shardfactory.Resource {
			return []shardfactory.Resource{
				shardfactory.Namespaced(&corev1.Pod{}, corev1.SchemeGroupVersion.WithResource("pods"), c.CoreV1().Pods(namespace)),
				shardfactory.ClusterScoped(&corev1.Node{}, corev1.SchemeGroupVersion.WithResource("nodes"), c.CoreV1().Nodes()),
			}
		},
	}, fake.NewClientset(), nil)

	_, pods := factory.NewInformer(&corev1.Pod{}, 0)
	_, nodes := factory.NewInformer(&corev1.Node{}, 0)
	fmt.Println("sharded:", pods, nodes)
	// Output: sharded: true false
}
