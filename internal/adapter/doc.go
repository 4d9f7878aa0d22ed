// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package adapter connects package replica to knative's injection. With package
// controllers below it, it is the only part of the library that both knows
// knative and holds state, and [Must] is the only place that stops the process.
//
// A process comes up in this order:
//
//  1. A decorator in main puts a [Mode] in the context.
//  2. Injection makes the [Parts] for that mode. The sharded factories ask their
//     replica for informers.
//  3. The controllers' constructors run.
//  4. sharedmain starts the informers. Each [Service] poses as one, so that a
//     bad set-up is found before any controller starts.
//
// With no Mode there are no Parts, and everything stays stock.
package adapter
