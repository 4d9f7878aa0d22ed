// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/ownership"
)

// Report is what a replica publishes in its bucket Lease.
type Report struct {
	// FirstTable is the UID of the first table that the process saw. It tells
	// newcomers that an install is not a first one.
	FirstTable types.UID `json:"firstTable,omitempty"`
	// Epoch is the latest of the table at which all of the replica's rows were synced.
	Epoch uint64 `json:"epoch"`
	// Synced are the rows that are in its caches.
	Synced []Span `json:"synced,omitempty"`
	// Load divides the objects in those rows into a few slices, so that others
	// can share them out if the replica dies.
	Load []Slice `json:"load,omitempty"`
	// Largest and Smallest count the objects of the heaviest and the lightest
	// hash: a namespace, which cannot be divided.
	Largest          int    `json:"largest,omitempty"`
	LargestNamespace string `json:"largestNamespace,omitempty"`
	Smallest         int    `json:"smallest,omitempty"`

	// Controllers has a digest of each controller's name, sorted. It tells
	// another program under the same component name from another release.
	Controllers []string `json:"controllers,omitempty"`
	// Kinds say, under the owner key, how the replica places objects.
	Kinds ownership.Kinds `json:"kinds,omitempty"`
	// RollCall is the highest roll call that the replica has made or heard. It is
	// 0 only from the first release, which does not answer.
	RollCall uint64 `json:"rollCall,omitempty"`
	// Stale names the resources whose caches cannot catch up with the server.
	Stale []string `json:"stale,omitempty"`
	// Undecodable names a few of the objects in its rows that cannot be decoded.
	Undecodable []string `json:"undecodable,omitempty"`

	// Joining is set until the replica could admit rows if it were given some.
	Joining bool `json:"joining,omitempty"`
	// Leaving is set from when it starts to drain for its exit.
	Leaving bool `json:"leaving,omitempty"`
	// BackingOff is set for a while after the replica could not sync its rows.
	BackingOff bool `json:"backingOff,omitempty"`
	// Waiting is set while stock replicas may still be reconciling.
	Waiting bool `json:"waiting,omitempty"`
	// Fallback is set if the API server does not filter by range for this replica.
	Fallback bool `json:"fallback,omitempty"`
	// Filtering is the worst of its caches' modes. The first release leaves it out.
	Filtering filtering.Mode `json:"filtering,omitempty"`
}

// Span is a range with both ends inside it.
type Span struct {
	First Hash `json:"first"`
	Last  Hash `json:"last"`
}

// Slice counts the objects from Start up to the next slice or the end of the row.
type Slice struct {
	Start   Hash `json:"start"`
	Objects int  `json:"objects"`
}

// Spans returns ranges as a Report stores them.
func Spans(ranges hashrange.Set) []Span {
	var spans []Span
	for _, r := range ranges {
		spans = append(spans, Span{Hash(r.First), Hash(r.Last)})
	}
	return spans
}

// SyncedRanges returns Synced as a set.
func (r *Report) SyncedRanges() hashrange.Set {
	ranges := make([]hashrange.Range, len(r.Synced))
	for i, s := range r.Synced {
		ranges[i] = hashrange.Range{First: uint64(s.First), Last: uint64(s.Last)}
	}
	return hashrange.NewSet(ranges...)
}

// Objects returns the replica's load.
func (r *Report) Objects() (n int) {
	for _, s := range r.Load {
		n += s.Objects
	}
	return n
}
