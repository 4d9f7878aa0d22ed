// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// Report is what a replica publishes in its bucket Lease.
type Report struct {
	// PodUID is the same for the buckets of one pod, however often its container restarts.
	PodUID types.UID `json:"podUID,omitempty"`
	// Build is the version of knshard that it runs.
	Build string `json:"build,omitempty"`
	// Skew is how far its clock, and so the times in its Lease, are ahead of the API server's.
	Skew Millis `json:"skew,omitempty"`
	// Restarted is set if the process found a bucket of an earlier one in its pod.
	Restarted bool `json:"restarted,omitempty"`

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
	// Heaviest and Lightest are the same in bytes and in work.
	Heaviest Load `json:"heaviest,omitzero"`
	Lightest Load `json:"lightest,omitzero"`
	// WorkNoise is the standard error of its work. That is large if it has a few long reconciles.
	WorkNoise int64 `json:"workNoise,omitempty"`
	// Strain is how near that work is to all that it can do, where that is Saturated.
	Strain int64 `json:"strain,omitempty"`
	// Backlog is what waits in its work queues.
	Backlog Backlog `json:"backlog,omitzero"`
	// Stuck is set for a while after it was the replica's turn to level the load, and it found nothing to give.
	Stuck bool `json:"stuck,omitempty"`

	// Offers are the rows that it proposes to replicas: its own, and those whose owner is late or gone.
	Offers []Offer `json:"offers,omitempty"`
	// Claims are the ranges that it was offered, and asks to be given now.
	Claims []Span `json:"claims,omitempty"`
	// Warm are the ranges that it was offered and has read.
	Warm []Span `json:"warm,omitempty"`
	// Memory is zero from a replica with no limit.
	Memory Memory `json:"memory,omitzero"`

	// Controllers has a digest of each controller's name, sorted. It tells
	// another program under the same component name from another release.
	Controllers []string `json:"controllers,omitempty"`
	// Undivided is the same for the controllers that run on the leader alone.
	Undivided []string `json:"undivided,omitempty"`
	// NamespaceKeys names the controllers that it would have in the table's field of that name.
	NamespaceKeys []string `json:"namespaceKeys,omitempty"`
	// Kinds say, under the owner key and the UID key, how the replica places objects.
	Kinds ownership.Kinds `json:"kinds,omitempty"`
	// Whole names the informers that it does not divide.
	Whole []string `json:"whole,omitempty"`
	// Borrowed is what it caches beyond its share, because something has read it.
	Borrowed []Borrowed `json:"borrowed,omitempty"`
	// Period is the time between its renewals. StockPeriod is a stock replica's, if that is longer.
	Period      Millis `json:"period,omitempty"`
	StockPeriod Millis `json:"stockPeriod,omitempty"`
	// Latency is how long a list and a write of Leases have lately taken it, together.
	Latency Millis `json:"latency,omitempty"`
	// Stale names the resources whose caches cannot catch up with the server.
	Stale []string `json:"stale,omitempty"`
	// Undecodable names a few of the objects that it cannot decode or transform.
	Undecodable []string `json:"undecodable,omitempty"`
	// Paused are parts of its rows that it does not admit, where no other field says why.
	Paused []Pause `json:"paused,omitempty"`

	// Joining is set until the replica could admit rows if it were given some.
	Joining bool `json:"joining,omitempty"`
	// Leaving is set from when it starts to hand its rows over for its exit.
	Leaving bool `json:"leaving,omitempty"`
	// BackingOff is set for a while after the replica could not read what it was offered.
	BackingOff bool `json:"backingOff,omitempty"`
	// Waiting is set while stock replicas may still be reconciling.
	Waiting bool `json:"waiting,omitempty"`
	// Ordinal is the replica's STATEFUL_CONTROLLER_ORDINAL, if it has one.
	Ordinal string `json:"ordinal,omitempty"`
	// WaitingFor names the pods of its StatefulSet that may still be under ordinal election.
	WaitingFor []string `json:"waitingFor,omitempty"`
	// Filtering is the worst of its caches' modes.
	Filtering filtering.Mode `json:"filtering,omitempty"`
}

// Saturated is the Strain of a replica that has no idle worker for some controller, or is at a client's rate limit.
const Saturated = 1000

// Backlog is the keys that wait for a worker.
type Backlog struct {
	Keys int `json:"keys"`
	// Wait is that of the oldest.
	Wait Millis `json:"wait,omitempty"`
}

// Borrowed is what a replica caches of one resource beyond its share.
type Borrowed struct {
	Resource string `json:"resource"`
	// Whole is set if that is all of the resource.
	Whole   bool  `json:"whole,omitempty"`
	Objects int   `json:"objects,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
}

// Plus returns the sum for two informers of one resource.
func (b Borrowed) Plus(other Borrowed) Borrowed {
	return Borrowed{cmp.Or(b.Resource, other.Resource), b.Whole || other.Whole, b.Objects + other.Objects, b.Bytes + other.Bytes}
}

// Span is a range with both ends inside it.
type Span struct {
	First Hash `json:"first"`
	Last  Hash `json:"last"`
}

// Pause is ranges that are not admitted. Package gaps has the causes.
type Pause struct {
	Cause  string `json:"cause"`
	Ranges []Span `json:"ranges"`
	// Detail, if set, says more in words.
	Detail string `json:"detail,omitempty"`
}

// Millis is a duration in milliseconds.
type Millis int64

// MillisOf returns d as it is stored.
func MillisOf(d time.Duration) Millis {
	return Millis(d.Milliseconds())
}

// Duration undoes MillisOf.
func (m Millis) Duration() time.Duration {
	return time.Duration(m) * time.Millisecond
}

// Offer asks a bucket to read ranges before it is given them.
type Offer struct {
	To     types.UID `json:"to"`
	Ranges []Span    `json:"ranges"`
	Load   Load      `json:"load"`
	// Busy has the keys there that were reconciled last, which are to go first.
	Busy KeyDigests `json:"busy,omitempty"`
}

// Memory is how a replica stands with its memory limit. The figures are in bytes.
type Memory struct {
	// Capacity is how much of the limit its rows may take, and Room how much more it would take on.
	Capacity int64 `json:"capacity"`
	Room     int64 `json:"room"`
	// Parked are the rows, and the ranges that it was offered, which do not fit.
	Parked []Span `json:"parked,omitempty"`
	// Seen is the load that is known to be in the parked rows. There may be more.
	Seen []Slice `json:"seen,omitempty"`
	// Waiting estimates all that is in them.
	Waiting int64 `json:"waiting,omitempty"`
	// Oversize is the part of that in hashes which alone are too much for its capacity.
	Oversize int64 `json:"oversize,omitempty"`
}

// Spans returns ranges as a Report stores them.
func Spans(ranges hashrange.Set) []Span {
	var spans []Span
	for _, r := range ranges {
		spans = append(spans, Span{Hash(r.First), Hash(r.Last)})
	}
	return spans
}

// Ranges undoes Spans.
func Ranges(spans []Span) hashrange.Set {
	ranges := make([]hashrange.Range, len(spans))
	for i, s := range spans {
		ranges[i] = hashrange.Range{First: uint64(s.First), Last: uint64(s.Last)}
	}
	return hashrange.NewSet(ranges...)
}

// Ahead returns Skew, or 0 if there is no report.
func (r *Report) Ahead() time.Duration {
	if r == nil {
		return 0
	}
	return r.Skew.Duration()
}

// SyncedRanges returns Synced as a set.
func (r *Report) SyncedRanges() hashrange.Set {
	return Ranges(r.Synced)
}

// Objects returns the number of objects in the replica's synced rows.
func (r *Report) Objects() int {
	return Total(r.Load).Objects
}
