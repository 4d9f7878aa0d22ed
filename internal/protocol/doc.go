// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package protocol is one replica's part in assigning hash ranges through Leases,
// as a state machine. [Machine.Step] is given the time and an [Input], and returns
// an [Output]. It reads no clock, takes no lock and makes no request: package
// coordinator does those. The stories in testdata show each kind of move.
//
// Each replica renews one Lease, its bucket, whose UID is its identity. One more
// Lease, the table, gives every hash to one bucket.
//
// # One way to move a row
//
//  1. The row is proposed to a taker, as an offer in the proposer's report. Its
//     owner does that (give.go). If the owner is late or gone, the row is an
//     orphan, and the oldest replica does (orphans.go).
//  2. The taker reads and watches the row, and reports it warm (take.go).
//  3. The row is released: its owner flushes and drains it, or is fenced.
//  4. The table is written, by the owner, or for an orphan by the taker.
//  5. The taker proves its caches current, and admits the row (assign.go).
//
// A proposal is a state, which lasts until the row has moved or its taker is
// unfit (proposal.go). So slow requests only slow a move. No key's single owner
// rests on steps 1 and 2.
//
// # Why no range has two owners
//
// A range changes owner only in Machine.writeTable, by compare-and-swap.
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
package protocol
