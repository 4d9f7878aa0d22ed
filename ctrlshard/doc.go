// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package ctrlshard shards an operator that is built on controller-runtime:
//
//	mgr, err := ctrlshard.NewManager(cfg, ctrl.Options{…})
//
// In place of electing a leader that does everything, the replicas then divide
// the objects through Leases. Each caches and reconciles its share, and shares
// follow the number of replicas and the load. At most one replica starts
// reconciles of a key at a time, and only on caches that have read the key's range.
//
// Whatever is read through the manager's client, cache or API reader is answered
// as under a stock manager, and the replica then hears of changes to it.
//
// One replica is still the leader. It runs the runnables that need leader
// election, and the controllers whose keys are not known to stand for objects.
//
// Replicas share no memory. Name in [OnLeader] the controllers whose reconciles
// need what those of other keys, or a leader's runnable, have left in the process.
package ctrlshard
