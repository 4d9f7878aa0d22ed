// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package wake has the one way in which a loop is told to look at its inputs again.
package wake

// Signal wakes a loop that receives from it. Signals that the loop has not yet
// received count as one.
type Signal chan struct{}

// New returns a Signal that is not raised.
func New() Signal {
	return make(Signal, 1)
}

// Raise sends the signal. It does not block.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
