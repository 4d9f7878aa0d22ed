// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/replica"
)

// IsNotHeld reports whether err comes from a lister's Get of something that this
// replica does not hold, and has not borrowed. The object may well exist. Only two
// callers get that: an event handler that is told of another replica's object, or
// of one that is just arriving; and in fixed mode, a program whose controllers are
// not all wrapped in bucket.Controllers.
func IsNotHeld(err error) bool {
	return errors.Is(err, shardcache.ErrNotHeld)
}

// WithReadThrough has the listers of the types of objs ask the API server for
// what this replica does not hold, where they would otherwise borrow it. That
// covers Get, and a List in one namespace under the namespace key. Answers
// pass through the informer's label selector and transform, and are not kept.
// No event comes of it, unless a tracker refers to the object. For sharded
// ducks, name the duck's full type, such as &duckv1.AddressableType{}.
//
// The requests of one clientset are limited to 50 a second. If one fails, or
// takes 10 s, Get returns the cause, and never NotFound. A List waits.
func WithReadThrough(ctx context.Context, objs ...runtime.Object) context.Context {
	adapter.Must(ctx, adapter.CheckTypes("sharding.WithReadThrough", objs))
	return adapter.WithSettings(ctx, func(s *replica.Settings) { s.ReadThrough = s.ReadThrough.With(objs...) })
}

// WithShareLists has a List across namespaces, and a lookup in an index, return
// only this replica's share of the types of objs. Otherwise such a read makes the
// replica cache the whole type. It is for code that adds up the replicas' answers,
// or looks for its own keys, and does so outside Promote, an event handler or a
// metric callback: those borrow nothing in any case.
func WithShareLists(ctx context.Context, objs ...runtime.Object) context.Context {
	adapter.Must(ctx, adapter.CheckTypes("sharding.WithShareLists", objs))
	return adapter.WithSettings(ctx, func(s *replica.Settings) { s.ShareLists = s.ShareLists.With(objs...) })
}

// WithStrictReads stops the process at the first read that would have this replica
// borrow from another's share, with the name of the function that made it. It is
// for finding what a controller costs, in tests and staging, with two replicas at
// least. What is read through does not count.
func WithStrictReads(ctx context.Context) context.Context {
	return adapter.WithSettings(ctx, func(s *replica.Settings) { s.Strict = true })
}
