// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"log/slog"
)

// Frontend is what a replica needs of its framework's adapter.
type Frontend struct {
	Words Words
	Log   *slog.Logger
	// Fatal stops the process, for a fault that no caller could be told of.
	Fatal func(error)
	// ReadsOwnKey reports whether the calling goroutine is getting the object of the key that it reconciles.
	ReadsOwnKey func() bool
}

// Words are the parts of messages that only an adapter can know.
type Words struct {
	// These name options.
	ShareLists, Strict, OwnerKey, FixedRanges, NoMemoryLimit string
	// Gated begins a sentence about the controllers that have a Gate.
	Gated string
	// These say how to give every controller a Gate, to name its primary type, and to have a type sharded.
	GateAll, NamePrimary, ShardType string
}
