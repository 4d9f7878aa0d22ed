// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// The states of a replica. docs/operating.md explains them.
const (
	stateActive     = "Active"
	stateSyncing    = "Syncing"
	stateFull       = "Full"
	stateJoining    = "Joining"
	stateStale      = "Stale"
	stateWaiting    = "Waiting"
	stateLeaving    = "Leaving"
	stateBackingOff = "BackingOff"
	stateUnreadable = "Unreadable"
	stateLate       = "Late"
	stateExpired    = "Expired"
	stateGone       = "Gone"
)

type replica struct {
	Bucket  string `json:"bucket"`
	Pod     string `json:"pod"`
	State   string `json:"state"`
	Objects int    `json:"objects"`
	Bytes   int64  `json:"bytes,omitempty"`
	// Work is the mean number of busy workers.
	Work float64 `json:"work,omitempty"`
	// Strain is from 0 to 1. Backlog counts the keys that wait for a worker, and Wait is that of the oldest, in seconds.
	Strain  float64 `json:"strain"`
	Backlog int     `json:"backlog"`
	Wait    float64 `json:"wait"`
	// Version is that of its knshard. It is empty if that is too old to say.
	Version string `json:"version,omitempty"`
	// Capacity and Room are in bytes. Room is nil with no memory limit.
	Capacity         int64       `json:"capacity,omitempty"`
	Room             *int64      `json:"room,omitempty"`
	Rows             []string    `json:"rows"`
	Renewed          metav1.Time `json:"renewed"`
	Filtering        string      `json:"filtering"`
	FilteringMode    string      `json:"filteringMode"`
	LargestNamespace string      `json:"largestNamespace,omitempty"`
	Largest          int         `json:"largest,omitempty"`
	Stale            []string    `json:"stale,omitempty"`
	Undecodable      []string    `json:"undecodable,omitempty"`
	Whole            []string    `json:"whole,omitempty"`
	// Borrowed is what it caches beyond its share, because something has read it.
	Borrowed []table.Borrowed `json:"borrowed,omitempty"`

	lease gaps.Lease
}

// live reports whether the replica renews its Lease.
func (r *replica) live() bool {
	return r.Pod != "" && !r.lease.Late()
}

// staying reports whether it could be given rows.
func (r *replica) staying() bool {
	return r.live() && r.lease.Report != nil && !r.lease.Report.Leaving
}

func newReplica(l gaps.Lease, share hashrange.Set) replica {
	r := replica{
		Bucket: printable(l.Name), Pod: printable(table.Holder(l.Lease)), State: stateOf(l, share),
		Rows: []string{}, Renewed: metav1.NewTime(timeOf(l.Spec.RenewTime)), lease: l,
	}
	for _, hashes := range share {
		r.Rows = append(r.Rows, hashes.String())
	}
	report := l.Report
	if report == nil || r.Pod == "" {
		return r
	}
	load := balance.Reported(report, share)
	r.Objects = load.Objects
	r.Bytes = load.Bytes
	r.Work = float64(load.Work) / table.Worker
	r.Strain = float64(report.Strain) / table.Saturated
	r.Backlog = report.Backlog.Keys
	r.Wait = report.Backlog.Wait.Duration().Seconds()
	r.Version = printable(report.Build)
	if m := report.Memory; m.Capacity > 0 || len(m.Parked) > 0 {
		r.Capacity = m.Capacity
		r.Room = &m.Room
	}
	r.LargestNamespace = printable(report.LargestNamespace)
	r.Largest = report.Largest
	r.Stale = printables(report.Stale)
	r.Undecodable = printables(report.Undecodable)
	r.Whole = printables(report.Whole)
	for _, b := range report.Borrowed {
		b.Resource = printable(b.Resource)
		r.Borrowed = append(r.Borrowed, b)
	}
	r.FilteringMode = printable(string(report.Filtering))
	r.Filtering = "fallback"
	if report.Filtering == filtering.ByRange {
		r.Filtering = "server-side"
	}
	return r
}

func stateOf(l gaps.Lease, share hashrange.Set) string {
	switch report := l.Report; {
	case table.Holder(l.Lease) == "":
		return stateGone
	case l.Silence > table.Duration(l.Lease):
		return stateExpired
	case l.Late():
		return stateLate
	case report == nil:
		return stateUnreadable
	case report.Leaving:
		return stateLeaving
	case report.Joining:
		return stateJoining
	case len(report.Stale) > 0:
		return stateStale
	case report.Waiting:
		return stateWaiting
	case !table.Ranges(report.Memory.Parked).Covers(share.Minus(report.SyncedRanges())):
		return stateSyncing
	case !report.SyncedRanges().Covers(share):
		return stateFull
	case report.BackingOff:
		return stateBackingOff
	}
	return stateActive
}
