// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package shardcache is an informer whose hash ranges can change while it runs.
//
// A stock SharedIndexInformer does the caching and the fan-out. Its Reflector
// lists once and then sees one watch that never ends. Behind that watch a feed
// reads the ranges that were gained, evicts those that were lost, and re-opens
// the real watch. The feed also retries and relists by itself: the Reflector's
// back-off would hold up range changes, and its relist would report every
// evicted object as deleted.
package shardcache
