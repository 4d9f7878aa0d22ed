// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package filtering names the ways in which other replicas' objects are kept
// out of a cache. The names appear in bucket Leases, in metrics and in
// "kubectl shard status", so they must not change.
package filtering

import "slices"

// Mode is one such way.
type Mode string

// The modes.
const (
	// ByRange means that the server applies a shard selector.
	ByRange Mode = "range"
	// ByNamespace means that the server applies a field selector, which excludes
	// namespaces that are known to be other replicas'.
	ByNamespace Mode = "namespace"
	// InClient means that the server sends everything.
	InClient Mode = "client"
)

// Modes are in the order of preference.
var Modes = []Mode{ByRange, ByNamespace, InClient}

// Worse returns the mode that is less preferred. Either may be empty.
func Worse(a, b Mode) Mode {
	if slices.Index(Modes, a) > slices.Index(Modes, b) {
		return a
	}
	return b
}
