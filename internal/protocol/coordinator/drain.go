// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// cancelGrace is how long a drain waits for the reconciles that it has cancelled.
const cancelGrace = time.Second

var errDrainLimit = errors.New("knshard: the key is moving to another replica, and the drain limit has passed")

// offer is rows that are on their way out. Unless it is warming, they are not admitted.
type offer struct {
	ranges hashrange.Set
	reason string
	// to is the receiver, or empty to spread the ranges over the others.
	to types.UID
	// final is set when the replica is leaving. Its ranges are then all hashes.
	final bool
	// stalled is set if this replica has failed to sync them. It keeps them until another has read them.
	stalled bool
	// park is set if the ranges are to stay this replica's, and wait for room.
	park bool

	// warming is set until the receivers have read their parts, or warmUntil has come.
	warming   bool
	warmUntil time.Time
	// parts are what the report offers.
	parts []table.Offer

	// The drain limit counts from began. Admission stopped at closed.
	began, closed, cancelled, drained time.Time
	// writtenOver is the version of the table that the last write meant to replace.
	writtenOver string
}

// drain reports whether the offer's reconciles have ended. At the drain limit it
// cancels them, and soon after gives up on them.
func (o *offer) drain(l *loop, local Local) bool {
	if o.warming || !o.drained.IsZero() {
		return !o.warming
	}
	if busy := local.Busy(o.ranges); len(busy) > 0 {
		if !l.reached(o.began.Add(l.Timing.DrainLimit)) {
			return false
		}
		if o.cancelled.IsZero() {
			l.Log.Warn("The drain limit has passed; cancelling reconciles", "keys", busy, "limit", l.Timing.DrainLimit)
			local.Cancel(o.ranges, errDrainLimit)
			o.cancelled = l.Clock.Now()
		}
		if !l.reached(o.cancelled.Add(cancelGrace)) {
			return false
		}
		l.Log.Error("Reconciles ignore their cancelled context; handing over regardless", "keys", busy)
	}
	o.drained = l.Clock.Now()
	l.Recorder.Drained(o.drained.Sub(o.closed))
	return true
}
