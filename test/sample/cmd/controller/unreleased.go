// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

//go:build !release

package main

import (
	"context"
	"flag"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

var (
	byOwner     = flag.Bool("by-owner", false, "In lease mode, divide Widgets and their children by owner.")
	readThrough = flag.Bool("read-through", false, "Ask the server for Widgets that are not held.")
	unlimited   = flag.Bool("unlimited", false, "In lease mode, take no notice of the memory limit.")
	strictReads = flag.Bool("strict-reads", false, "Stop at the first read outside the share.")
)

// unreleased makes the calls that the released library lacks.
func unreleased(ctx context.Context) (_ context.Context, opts []bucket.Option) {
	if *byOwner {
		opts = append(opts, bucket.ByOwner(&samplev1.Widget{}, &corev1.ConfigMap{}))
	}
	if *unlimited {
		opts = append(opts, bucket.WithoutMemoryLimit())
	}
	if resource, _ := schema.ParseResourceArg(*ducks); resource != nil {
		ctx = sharding.WithShardedDucks(ctx, resource.GroupResource())
	}
	if *readThrough {
		ctx = sharding.WithReadThrough(ctx, &samplev1.Widget{})
	}
	if *strictReads {
		ctx = sharding.WithStrictReads(ctx)
	}
	return ctx, opts
}
