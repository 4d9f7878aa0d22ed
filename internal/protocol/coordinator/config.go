// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Config describes a Coordinator. Every field is required.
type Config struct {
	protocol.Config

	// Client must have no rate limit. The protocol bounds its own requests, and a renewal must wait for no other.
	Client Client
	// Census counts the cluster's objects. It must not block. It calls done later, with no points if the count failed.
	Census func(done func(balance.Points))
	Clock  Clock
}

// Clock is monotonic time. clock.RealClock is one.
type Clock interface {
	Now() time.Time
	AfterFunc(time.Duration, func()) clock.Timer
}

// Local is the replica that a Coordinator speaks for. No method may block.
type Local interface {
	protocol.Replica
	// Assign replaces the assignment. It takes effect before Assign returns.
	Assign(protocol.Assignment)
	// Cancel cancels the reconciles that are running in ranges.
	Cancel(ranges hashrange.Set, cause error)
	// Inherit takes the work in points for that of ranges so far.
	Inherit(ranges hashrange.Set, points balance.Points)
	// Flush calls done once the deletions so far in ranges have been acted on, unless ctx ends first.
	Flush(ctx context.Context, ranges hashrange.Set, done func())
}
