// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package shardcache is an informer whose hash ranges can change while it runs.
//
// # Parts
//
// A stock SharedIndexInformer does the caching and the fan-out. Its Reflector
// lists once and then sees one watch that never ends. Behind that watch one
// goroutine, the feed, reads the ranges that were gained, evicts those that
// were lost, and re-opens the real watch. The feed also retries and relists by
// itself: the Reflector's back-off would hold up range changes, and its relist
// would report every evicted object as deleted.
//
//	source    makes the requests, and filters what comes back
//	scope     narrows a request: by range, by excluding namespaces, or not at all
//	limits    say which selectors get through; blame.go finds that out
//	position  says from which version each range is watched
//	stream    is one watch request; follow.go decides what its end means
//	proof     shows that a range which was read while warm is current
//	sink      sends events to the Reflector, and records them in the ledger
//	directory has every name under the owner key; owners.go keeps it
//	indexer   tells listers what is absent from what is elsewhere, and reads through
//	progress  is all that the feed shares with other goroutines
//
// # Invariants
//
// A range is synced only after a consistent read that began once it was held,
// when a watch for it has opened, and when the cache shows all that was read.
// If its read began earlier, the watch must also have reached the version of a
// consistent list that began once it was held.
//
// An eviction reaches no handler. An object is reported as deleted only on the
// server's event, or when a read shows that it is gone.
//
// The cache follows the server, or [Status] says that it does not. Every watch
// asks to end within a minute, so a healthy one proves itself by an event or by
// ending on time, however quiet the cluster is. After anything else the feed is
// behind until it has such proof again.
//
// Selectors only save traffic. Whatever arrives is filtered here too, and a
// selector that is refused is shrunk or dropped. A request never excludes a
// namespace in its own ranges, and every gain opens a new watch.
package shardcache
