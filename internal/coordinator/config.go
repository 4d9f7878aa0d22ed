// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"errors"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/ownership"
	"github.com/knshard/knshard/internal/table"
)

// Config describes a Coordinator. Every field is required unless it says otherwise.
type Config struct {
	// Component names the Leases. Replicas with the same one share a table.
	Component table.Component
	// Namespace is where the Leases are. It is used in messages only.
	Namespace string
	// Key is the shard key. A table with another one stops the Coordinator.
	Key hashrange.Key
	// Timing says how often to renew, and how long to wait.
	Timing Timing
	// Pod names this process in its Lease.
	Pod string
	// Controllers names those that the process runs. A replica does not join
	// others with which it has none in common. With none, it joins any.
	Controllers []string
	// Kinds go into the report, for those who ask where an object is. There may be none.
	Kinds ownership.Kinds
	// Guards are the Leases that stock replicas of the component compete for. There may be none.
	Guards []string

	// Renewals makes the requests that keep the replica working: it renews the
	// bucket and lists the Leases. Chores makes all others. They must not share a rate limit.
	Renewals, Chores Client
	// Census counts the cluster's objects for a cold start. It must not block. It
	// calls done later, with no points if the count failed.
	Census func(done func(balance.Points))
	// Recorder hears what is worth a metric.
	Recorder Recorder
	// Clock times every wait.
	Clock Clock
	// Log gets a line for each change of ownership.
	Log *zap.SugaredLogger
	// NewSuffix returns a random suffix for a bucket Lease's name.
	NewSuffix func() string
}

func (c *Config) validate() error {
	if c.Component == "" || !c.Key.Valid() || c.Pod == "" || c.Renewals == nil || c.Chores == nil ||
		c.Census == nil || c.Recorder == nil || c.Clock == nil || c.Log == nil || c.NewSuffix == nil {
		return errors.New("a required field of coordinator.Config is not set")
	}
	return c.Timing.Validate()
}

// Clock is monotonic time. clock.RealClock is one.
type Clock interface {
	Now() time.Time
	AfterFunc(time.Duration, func()) clock.Timer
}

// Recorder hears what a Coordinator does. No method may block.
type Recorder interface {
	// Drained is called when the reconciles of rows that are to go have ended.
	Drained(took time.Duration)
	// Synced is called when the caches have read rows that were gained.
	Synced(took time.Duration)
	// Fenced is called when the bucket is found fenced or deleted.
	Fenced()
	// RenewalFailed is called for each renewal that fails.
	RenewalFailed()
}

// Local is the replica that a Coordinator speaks for. No method may block.
type Local interface {
	// Assign replaces the assignment. It takes effect before Assign returns.
	Assign(Assignment) Progress
	// Busy names what is still at work in ranges.
	Busy(ranges hashrange.Set) []string
	// Cancel cancels the reconciles that are running in ranges.
	Cancel(ranges hashrange.Set, cause error)
	// Load returns what is cached in ranges, and the largest namespace there.
	Load(ranges hashrange.Set) (points balance.Points, largest string)
}

// Assignment is what the protocol allows a replica.
type Assignment struct {
	// Cache are the ranges to cache. One that is new to it must be read afresh.
	Cache hashrange.Set
	// Admit is the part of Cache whose keys may be admitted, once it is synced.
	Admit hashrange.Set
	// Until is when admission ends, and running reconciles are cancelled.
	Until time.Time
	// Cause is why reconciles are cancelled in ranges that have left Cache.
	Cause error
}

// Progress is how far a replica has come with its Assignment.
type Progress struct {
	// Synced is the part of Assignment.Cache that every cache has read.
	Synced hashrange.Set
	// Stale names the resources whose caches cannot catch up. With any, nothing is admitted.
	Stale []string
	// Err says why a cache is stale, or why the rest is not synced, if that is known.
	Err error
	// Undecodable names a few objects that keep their hash from being admitted.
	Undecodable []string
	// Fallback is set if the server ignores shard selectors.
	Fallback bool
	// Filtering is the worst of the caches' modes.
	Filtering filtering.Mode
}
