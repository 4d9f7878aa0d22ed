// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/pure/table"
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
	// PodUID, if set, is known to be no other live process's, together with Pod.
	PodUID types.UID
	// Controllers names those that the process runs. A replica does not join
	// others with which it has none in common. With none, it joins any.
	Controllers []string
	// Kinds and Whole go into the report, for those who ask where an object is. There may be none.
	Kinds ownership.Kinds
	Whole []string
	// Guards are the Leases that stock replicas of the component compete for. There may be none.
	Guards []string
	// Ordinal, if it is a StatefulSet pod's name, means that the stock pods which this
	// one replaces may be elected by ordinal. Buckets is how many of them would be.
	Ordinal string
	Buckets int

	// Renewals makes the requests that keep the replica working: it renews the
	// bucket and lists the Leases. Chores makes all others. They must not share a rate limit.
	Renewals, Chores Client
	// Census counts the cluster's objects, for a cold start or to size up rows that
	// do not fit. It must not block. It calls done later, with no points if the count failed.
	Census func(done func(balance.Points))
	// Capacity says how many bytes the replica may cache, given how many it does. It must be quick, and may be nil.
	Capacity func(cached int64) memory.Capacity
	// Recorder hears what is worth a metric or an Event.
	Recorder Recorder
	// Clock times every wait.
	Clock Clock
	// Log gets a line for each change of ownership.
	Log *slog.Logger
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
	// Event is called for a handover, a fencing and a lack of room.
	Event(Event)
}

// Local is the replica that a Coordinator speaks for. No method may block.
type Local interface {
	// Assign replaces the assignment. It takes effect before Assign returns.
	Assign(Assignment) Progress
	// Busy names what is still at work in ranges.
	Busy(ranges hashrange.Set) []string
	// Cancel cancels the reconciles that are running in ranges.
	Cancel(ranges hashrange.Set, cause error)
	// Load returns what is cached and done in ranges, and the namespace there with the most objects.
	Load(ranges hashrange.Set) (points balance.Points, largest string)
	// Bytes returns the size of what is cached, for the share and beyond it. Unlike Load, it is quick.
	Bytes() (share, borrowed int64)
	// Borrowed describes the second of those, the largest resource first.
	Borrowed() []table.Borrowed
	// Pinned returns the hashes that are to stay with this replica for as long as it can work on them.
	Pinned() hashrange.Set
	// Inherit takes the work in points for that of ranges so far.
	Inherit(ranges hashrange.Set, points balance.Points)
	// Activity describes the recent reconciles.
	Activity(ranges hashrange.Set) Activity
}

// Activity is what a replica has been reconciling.
type Activity struct {
	// Longest is the longest that a reconcile of any range has taken.
	Longest time.Duration
	// Noise is the standard error of the replica's work, in the same unit.
	Noise int64
	// Keys are the last ones in the ranges that were asked about.
	Keys table.KeyDigests
}

// Assignment is what the protocol allows a replica.
type Assignment struct {
	// Cache are the ranges to cache. One that is new to it must be read afresh, or
	// if it was in Warm, be proved to be as new as the server is by then.
	Cache hashrange.Set
	// Warm are other replicas' ranges to cache, because they are about to be this one's.
	Warm hashrange.Set
	// Urgent are keys to reconcile first when their range is gained.
	Urgent table.KeyDigests
	// Admit is the part of Cache whose keys may be admitted, once it is synced.
	Admit hashrange.Set
	// Until is when admission ends, and running reconciles are cancelled.
	Until time.Time
	// Lapse is why, if the cause is not the bucket Lease.
	Lapse error
	// Cause is why reconciles are cancelled in ranges that have left Cache.
	Cause error
}

// Caches reports whether hash is in Cache or in Warm.
func (a *Assignment) Caches(hash uint64) bool {
	return a.Cache.Has(hash) || a.Warm.Has(hash)
}

// Progress is how far a replica has come with its Assignment.
type Progress struct {
	// Synced is the part of Assignment.Cache that every cache has read.
	Synced hashrange.Set
	// Warm is the same for Assignment.Warm.
	Warm hashrange.Set
	// Stale names the resources whose caches cannot catch up. With any, nothing is admitted.
	Stale []string
	// Err says why a cache is stale, or why the rest is not synced, if that is known.
	Err error
	// Obstacle says that in short, or else what a cache is waiting for.
	Obstacle string
	// Undecodable names a few objects that cannot be decoded or transformed. HeldBack has the hashes that wait for any such object.
	Undecodable []string
	HeldBack    hashrange.Set
	// Fallback is set if the server ignores shard selectors.
	Fallback bool
	// Filtering is the worst of the caches' modes.
	Filtering filtering.Mode
}
