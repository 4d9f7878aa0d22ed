// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package replica is one replica of a sharded program, under any framework. An
// adapter fills in a [Frontend], and does these things in this order:
//
//  1. In lease mode it makes a [Member], whose context the program runs under.
//  2. It makes a [Replica], and asks that for informers and for each controller's [Gate].
//  3. It starts the informers, and calls [Replica.Run].
//  4. In lease mode it calls [Member.Run], once the controllers have started. The
//     replica joins when each informer has shown that it can list and watch, and a share fits in memory.
//
// Lease mode stops in this order: at the signal the replica offers its rows and works on, it
// drains and hands over once their takers have read them, and only then does the program's context end.
package replica
