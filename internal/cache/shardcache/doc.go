// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package shardcache is an informer whose hash ranges can change while it runs,
// and which also caches whatever its readers borrow.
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
// What to hold:
//
//	progress  has the share, and how far it is synced
//	loans     have what is borrowed
//	extent    is the sum of the two
//
// Reading and watching:
//
//	source    makes the requests; scope.go narrows them, within limits that blame.go finds
//	reads     are the lists in progress; each goes through pages, or takes a route through namespaces' paths
//	chart     knows when every namespace with an object is known, which a route relies on
//	watcher   keeps one watch open from a position; follow.go decides what its end means
//	proof     shows that a range which was read while warm is current
//	floor     shows the same of the rest of the cache, for the keys that were gained
//	flushes   wait for the watch to reach the server's version, for a replica that is to give rows away
//	presence  notices that the server lacks the resource
//
// Keeping:
//
//	keeper    merges pages and events: byRange, or byName with a directory
//	sink      transforms the result, records it in the ledger, and sends it through the outlet to the Reflector
//	audience  knows how far each handler has come
//
// Answering:
//
//	view      is what the cache can vouch for
//	lookups   decide, for the indexer, where a read gets its answer
//	borrower  takes out a loan and waits for it; remote asks the server instead
//
// # Invariants
//
// A range is synced only after a consistent read that began once it was held,
// when a watch follows it, and when the cache shows all that was read.
// If its read began earlier, the watch must also have reached the version of a
// consistent list that began once it was held. A warm range may go unread where the chart shows it to be empty.
//
// The first list is the exception: it makes its ranges synced as it ends, since
// their keys may be at work already. Lookups there wait all the same.
//
// An eviction reaches no handler. An object is reported as deleted only on the
// server's event, or when a read shows that it is gone. Once a range of the share is
// complete, handlers hear of each deletion in it, unless the watch loses its place.
//
// The cache follows the server, or [Status] says that it does not. Every watch
// asks to end within a minute, so a healthy one proves itself by an event or by
// ending on time, however quiet the cluster is. After anything else the feed is
// behind until it has such proof again.
//
// A lookup is answered only from a view that has its scope, and that has not
// changed by the time the answer is in hand. What a reader holds is never evicted.
// A range that is complete is watched, or the feed is behind.
//
// Selectors only save traffic. Whatever arrives is filtered here too, and a
// selector that is refused is shrunk or dropped. A request never excludes a
// namespace in its own ranges, and every gain opens a new watch.
package shardcache
