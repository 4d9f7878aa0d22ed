// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/pure/table"
)

// Config describes a Machine. Every field is required unless it says otherwise.
type Config struct {
	// Component names the Leases. Replicas with the same one share a table.
	Component table.Component
	// Namespace is where the Leases are. It is used in messages only.
	Namespace string
	// Key is the shard key. A table with another one stops the Machine.
	Key    hashrange.Key
	Timing Timing
	// Pod names this process in its Lease.
	Pod string
	// PodUID, if set, is known to be no other live process's, together with Pod.
	PodUID types.UID
	// Controllers names those that the process runs. A replica does not join
	// others with which it has none in common. With none, it joins any.
	Controllers []string
	// Undivided names the controllers that run on the leader alone, for all keys. One that Controllers lacks may be added later.
	Undivided []string
	// NamespaceKeys are those of Controllers whose keys are Namespaces. Set it only under the namespace key.
	NamespaceKeys []string
	// Kinds and Whole go into the report, for those who ask where an object is. There may be none.
	Kinds ownership.Kinds
	Whole []string
	// Guards are the Leases that stock replicas of the component compete for. There may be none.
	Guards []string
	// GuardLabels are those that stock replicas give them.
	GuardLabels map[string]string
	// Ordinals is zero unless stock replicas may be elected by ordinal.
	Ordinals Ordinals

	// Capacity says how many bytes a read may bring the caches to, and how many they may keep, given how many
	// they hold. With no limit both are zero. It must be quick, and may be nil.
	Capacity func(cached int64) (toRead, toKeep int64)
	// Describe adds to a report what is only for people and autoscalers. It must be quick, and may be nil.
	Describe func(*table.Report)
	// OwnerKeyOption is how the program would choose the owner key. It is used in messages only.
	OwnerKeyOption string
	Log            *slog.Logger
	Recorder       Recorder
	// NewSuffix returns a random suffix for a Lease's name.
	NewSuffix func() string
}

// Ordinals describes an election in which a StatefulSet's pods hold no Lease.
type Ordinals struct {
	// Pod is this one's name in the StatefulSet, and Setting what has supplied that.
	Pod, Setting string
	// Elected is how many pods would have keys.
	Elected int
}

// Recorder hears what is worth a metric or an Event. No method may block.
type Recorder interface {
	// Drained is called when the reconciles of rows that are to go have ended.
	Drained(took time.Duration)
	// Synced is called when the caches have read rows that were gained.
	Synced(took time.Duration)
	// Fenced is called when the bucket is found fenced or deleted.
	Fenced()
	// FencedPeer is called when this replica has fenced another's.
	FencedPeer()
	RenewalFailed()
	Event(Event)
}

// Replica is what a Machine may ask of the replica that it speaks for. No method blocks, or changes anything.
type Replica interface {
	// Progress is how far it has come with the last Assignment.
	Progress() Progress
	// Busy names what is still at work in ranges.
	Busy(ranges hashrange.Set) []string
	// Load returns what is cached and done in ranges, and the namespace there with the most objects.
	Load(ranges hashrange.Set) (points balance.Points, largest string)
	// Bytes returns the size of what is cached, for the share and beyond it. Unlike Load, it is quick.
	Bytes() (share, borrowed int64)
	// Borrowed describes the second of those, the largest resource first.
	Borrowed() []table.Borrowed
	// Pinned returns the hashes that are to stay with this replica for as long as it can work on them.
	Pinned() hashrange.Set
	// Activity describes the recent reconciles.
	Activity(ranges hashrange.Set) Activity
}

// Activity is what a replica has been reconciling.
type Activity struct {
	// Longest is the longest that a reconcile of any range has taken.
	Longest time.Duration
	// Noise is the standard error of the replica's work, in the same unit.
	Noise int64
	// Strain is that of its report.
	Strain int64
	// Keys are the last ones in the ranges that were asked about.
	Keys table.KeyDigests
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
	// Filtering is the worst of the caches' modes.
	Filtering filtering.Mode
}
