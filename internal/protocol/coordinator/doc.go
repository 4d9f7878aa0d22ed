// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package coordinator is one replica's part in the protocol that assigns hash
// ranges through Leases. Its one output is an [Assignment]: what the replica
// is to cache, what it may admit, and until when.
//
// # The protocol
//
// Each replica renews one Lease, its bucket, whose UID is its identity. One
// more Lease, the table, gives every hash to one bucket. There is no leader.
//
// A range changes owner at one place, tableLease.write, by compare-and-swap.
// It has three callers:
//
//   - handover.give, by the range's owner, which has first stopped admitting
//     the range and drained its reconciles;
//   - takeover.assign, by any replica, for a range that nobody can be
//     admitting: its bucket is fenced or released, or has been absent for a
//     lease duration;
//   - restart.takeBack, by the next process in the pod of the range's owner.
//
// The new owner learns of it from its next list, in handover.learn.
//
// # Why no range has two owners
//
// Every decision rests on a view: one consistent list of the Leases. The watch
// only prompts lists, and shows who is alive.
//
// If a view shows a renewal that the replica sent at time t, the replica may
// admit the rows of that view's table until t plus the renew deadline. A peer
// fences a bucket, by clearing its holder, only when that very version has
// stood for a lease duration, which is longer. Fencing is a compare-and-swap
// too, so it fails if a renewal came first, and no renewal succeeds after it.
//
// Any write may arrive late, and may succeed though its reply says otherwise.
// So rows that a replica has tried to give away stay closed until a view shows
// a newer table.
//
// No time in a Lease is compared with this machine's clock. Clocks need only
// run at about the same rate.
//
// # Parts
//
//	membership  the bucket's renewals, the reader's lists, the peers, the roll call
//	handover    this replica's rows: following the table, warming, draining, giving;
//	            stall.go has the rule for those that do not sync
//	room        which of them fit in memory
//	leveller    when to give rows away to level the load
//	takeover    other replicas' rows: fencing, reassigning, the cold start
//	restart     the rows of the last process in this pod
//	guards      stock election's Leases, held to keep stock replicas out
//	ordinals    the wait for stock pods of a StatefulSet, which hold no Lease
//
// # Concurrency
//
// Nothing here blocks. A reply, a timer or a watch event takes the one lock,
// records what happened, and runs a step, which starts whatever requests are
// due. So a renewal never waits in line, and a request that hangs is simply
// made again. The simulation in package engine runs this code as it ships, with
// a Clock and a Client of its own.
package coordinator
