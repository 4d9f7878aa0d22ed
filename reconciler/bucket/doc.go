// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package bucket lets the replicas of a knative controller divide its objects
// among themselves, through Leases. This is lease mode:
//
//	import _ "github.com/knshard/knshard/injection/informers/factory"
//
//	ctx = bucket.WithLeases(ctx, component)
//	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(ctors...)...)
//
// Each replica then caches and reconciles its share, and shares follow the
// number of replicas and the load. At most one replica starts reconciles of a
// key at a time, and only once every sharded cache has read the key's range.
//
// What a reconcile or a webhook reads outside the share is answered as under
// stock, and the replica then watches that too.
//
// Shares are made of whole namespaces, unless ByOwner or ByUID divides them.
// Under ByUID it is objects that have one owner, and not names: a name that is
// deleted and re-created can be reconciled by two replicas at once.
//
// This is not fencing at the API server. A process that was frozen, or a
// reconcile that ignores its cancelled context, can still finish a write after
// its key has moved, as under client-go's leader election. A handover loses no
// deletion, but one just after a crash may reach no replica, as across a restart:
// use a finalizer for clean-up that must happen.
package bucket
