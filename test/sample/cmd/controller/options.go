// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/reconciler/bucket"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

var (
	byUID         = flag.Bool("by-uid", false, "In lease mode, shard Widgets by UID.")
	drainLimit    = flag.Duration("drain-limit", 0, "In lease mode, a drain limit other than the default.")
	wholeChildren = flag.Bool("whole-children", false, "Cache every child.")
	byOwner       = flag.Bool("by-owner", false, "In lease mode, divide Widgets and their children by owner.")
	readThrough   = flag.Bool("read-through", false, "Ask the server for Widgets that are not held.")
	unlimited     = flag.Bool("unlimited", false, "In lease mode, take no notice of the memory limit.")
	memoryLimit   = flag.Int64("memory-limit", 0, "In lease mode, a memory limit in bytes.")
	container     = flag.String("container", "", "A folder with the files of a cgroup, in place of the real ones.")
	strictReads   = flag.Bool("strict-reads", false, "Stop at the first read outside the share.")
)

// leaseOptions returns the options of lease mode that the flags ask for.
func leaseOptions() (opts []bucket.Option) {
	if *byUID {
		opts = append(opts, bucket.ByUID(&samplev1.Widget{}))
	}
	if *drainLimit != 0 {
		opts = append(opts, bucket.WithDrainLimit(*drainLimit))
	}
	if *byOwner {
		opts = append(opts, bucket.ByOwner(&samplev1.Widget{}, &corev1.ConfigMap{}))
	}
	if *unlimited {
		opts = append(opts, bucket.WithoutMemoryLimit())
	}
	if *memoryLimit != 0 {
		opts = append(opts, bucket.WithMemoryLimit(*memoryLimit))
	}
	return opts
}

// withCacheOptions applies the flags that count in either mode.
func withCacheOptions(ctx context.Context) context.Context {
	if *wholeChildren {
		ctx = sharding.WithFullCache(ctx, &corev1.ConfigMap{})
	}
	if *container != "" {
		memory.Root = os.DirFS(*container)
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
	return ctx
}
