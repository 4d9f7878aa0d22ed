// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package fake_test

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	podinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/pod/fake"
	"knative.dev/pkg/injection"

	_ "github.com/knshard/knshard/injection/informers/factory/fake"
	"github.com/knshard/knshard/injection/sharding"
)

func Example() {
	ctx := sharding.WithShardSelector(context.Background(), lowerHalf)
	// In a test, pass the decorator to reconciler/testing.SetupFakeContext.
	ctx, _ = injection.Fake.SetupInformers(ctx, &rest.Config{})

	_, err := podinformer.Get(ctx).Lister().Pods("default").Get("web")
	fmt.Println(err)
	// Output: pods "default/web" is not held by this replica, so it may exist: wrap every controller in bucket.Controllers, and add event handlers only in their constructors
}
