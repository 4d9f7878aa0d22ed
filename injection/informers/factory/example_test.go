// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package factory_test

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod"
	"knative.dev/pkg/injection"

	_ "github.com/knshard/knshard/injection/informers/factory"
	"github.com/knshard/knshard/injection/sharding"
)

// knative's own informer packages pick up the sharded factory.
func Example() {
	ctx := sharding.WithShardSelector(context.Background(), "shardRange(object.metadata.namespace, '0x0', '0x8000000000000000')")
	// sharedmain does this, and then runs the informers.
	ctx, _ = injection.Default.SetupInformers(ctx, &rest.Config{})

	_, err := podinformer.Get(ctx).Lister().Pods("default").Get("web")
	fmt.Println(sharding.IsNotHeld(err))
	// Output: true
}
