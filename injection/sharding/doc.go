// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package sharding makes the informers of a knative controller hold only some
// hash ranges, and has the helpers that sharded controllers need.
//
// In fixed mode, which WithShardSelector turns on, each replica is told its
// ranges:
//
//	import _ "github.com/knshard/knshard/injection/informers/factory"
//
//	ctx = sharding.WithShardSelector(ctx, selector)
//	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(ctors...)...)
//
// Replicas with equal selectors elect one leader. Nothing checks that different
// selectors fit together: where they overlap a key has two owners, and where
// they leave a gap it has none. In lease mode, which package bucket turns on,
// replicas divide the ranges among themselves.
//
// Set every decorator before injection, that is, before sharedmain.
package sharding
