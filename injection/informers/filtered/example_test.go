// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package filtered_test

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod/filtered"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/injection"

	_ "github.com/knshard/knshard/injection/informers/filtered"
	"github.com/knshard/knshard/injection/sharding"
)

// Label selectors are set as under stock knative, and apply beside the shard selector.
func Example() {
	ctx := filteredfactory.WithSelectors(context.Background(), "app=web")
	ctx = sharding.WithShardSelector(ctx, "shardRange(object.metadata.namespace, '0x0', '0x8000000000000000')")
	ctx, _ = injection.Default.SetupInformers(ctx, &rest.Config{})

	_, err := podinformer.Get(ctx, "app=web").Lister().Pods("default").Get("web")
	fmt.Println(sharding.IsNotHeld(err))
	// Output: true
}
