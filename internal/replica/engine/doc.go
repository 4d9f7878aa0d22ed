// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package engine is the one owner of a replica's ranges. It knows which are
// wanted, which are synced and which are admitted, and tells listeners of each
// change. It knows nothing of knative.
//
//	wanted    the coordinator's Assignment says to cache them
//	synced    every active cache has read them, and been current since they became wanted
//	admitted  their keys may start a reconcile
//
// Each is part of the one before. A synced range is admitted unless it is being
// given away, the Assignment has run out, a cache is stale, or the range is the
// hash of an object that cannot be decoded. Engine.update is the only code that
// works this out. Who owns a range among the replicas is for package
// coordinator to decide.
//
// A range that another replica is about to give to this one is warm. It is
// cached, and is none of the three.
//
// # Invariants
//
// A reconcile starts only with a [Ticket], and the clock is read for each, so a
// process that wakes from a freeze starts none before its timers have fired.
//
// A range stops being admitted before it is evicted. If it goes with no drain,
// or the Assignment runs out, its reconciles are cancelled.
//
// Every [Listener] is promoted for each range that becomes admitted, and demoted
// for each that stops being so, in that order. A drain waits for the demotion.
//
// # Locks
//
// The coordinator calls the engine with its lock held, and the engine calls the
// caches with its own. Calls the other way hold no lock, or go through the clock.
package engine
