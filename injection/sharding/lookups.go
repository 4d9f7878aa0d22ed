// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/shardcache"
)

// IsNotHeld reports whether err comes from a lister's Get of something that
// another replica holds, or would hold. The object may well exist. Under the UID
// key a lister cannot tell, and answers NotFound.
func IsNotHeld(err error) bool {
	return errors.Is(err, shardcache.ErrNotHeld)
}

// WithReadThrough lets the listers of the types of objs ask the API server for
// what this replica does not hold. That covers Get under the namespace key and
// the owner key, and a List in one namespace under the namespace key. Answers
// pass through the informer's label selector and transform, and are not kept.
// No event comes of it: keep whole what must trigger a reconcile. For sharded
// ducks, name the duck's full type, such as &duckv1.AddressableType{}.
//
// A request has 10 s, and those of one clientset are limited to 50 a second. If
// it fails, Get returns the cause, and never NotFound. A lister's List cannot
// fail, so that is logged and counted, and bucket.Controllers retries the
// reconciles that were running.
func WithReadThrough(ctx context.Context, objs ...runtime.Object) context.Context {
	ctx, err := adapter.WithReadThrough(ctx, objs)
	adapter.Must(ctx, err)
	return ctx
}

// WithStrictReads stops the process at the first read outside this replica's
// share, with the name of the function that made it. It is for tests and
// staging, with two replicas at least. What is read through does not count.
func WithStrictReads(ctx context.Context) context.Context {
	return adapter.WithStrictReads(ctx)
}
