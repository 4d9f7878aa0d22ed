// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package readers knows who is reading a cache, and keeps what each reader has
// borrowed for as long as it may depend on that. To borrow is to have a cache
// hold and watch something, whether or not it is in the replica's share.
//
// A lister takes no context. So a reconcile, a webhook's call and an event
// handler each run under a profiler label of their own, by which a cache finds
// the [Reader]. Goroutines that they start inherit it while they last. All other
// reads are the background's.
//
// # Invariants
//
// A reconcile's outcome depends only on what it read. A key therefore holds
// whatever its last complete reconcile read outside its own namespace, and
// whatever later ones did, until the key leaves the share. That includes what is
// in the share, which may move away first.
//
// A read that cannot be attributed is answered in full, and held for longer. A
// List is taken for a walk only on the evidence of its own stack. So a mistake
// here costs memory, and never shortens an answer.
package readers
