// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/demand"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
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

// snapshot is a component's Leases, as "status" shows them.
type snapshot struct {
	Component string        `json:"component"`
	Namespace string        `json:"namespace"`
	Key       hashrange.Key `json:"key"`
	Epoch     uint64        `json:"epoch"`
	Replicas  []replica     `json:"replicas"`
	// Stock is set while stock replicas have the keys. StockPods names those that are known.
	Stock     bool     `json:"stock,omitempty"`
	StockPods []string `json:"stockPods,omitempty"`
	Unowned   []gap    `json:"unowned"`
	Moving    []gap    `json:"moving"`
	// HeldBack are the hashes of objects that cannot be decoded.
	HeldBack []gap `json:"heldBack,omitempty"`
	// Shortage is what fits in no replica's memory.
	Shortage table.Shortage `json:"shortage,omitzero"`
	// Wanted is how many replicas the memory and the work call for.
	Wanted demand.Demand `json:"wanted,omitzero"`
	// Problems are what will not pass without a person.
	Problems []string `json:"problems"`

	state        gaps.State
	tableCreated time.Time
	taken        time.Time
	// named is set if the gaps' namespaces are known.
	named bool
}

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

// snapshot reads a component from a listing of its namespace.
func (l listing) snapshot(wanted component) (*snapshot, error) {
	c, err := l.choose(wanted)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(l.leases, func(l coordinationv1.Lease) bool { return l.Name == table.Component(c.name).TableName() })
	if i < 0 {
		return nil, fmt.Errorf("no table for component %q in namespace %q, so no key is owned: a running replica re-creates it", c.name, c.namespace)
	}
	t, err := table.Decode(l.leases[i].Annotations[table.TableAnnotation])
	if err != nil {
		return nil, fmt.Errorf("cannot read the table in Lease %s/%s: %w", c.namespace, l.leases[i].Name, err)
	}

	s := &snapshot{
		Component: printable(c.name), Namespace: printable(c.namespace), Key: t.Key, Epoch: t.Epoch,
		Replicas: []replica{}, Unowned: []gap{}, Moving: []gap{}, Problems: []string{},
		state: gaps.State{Component: table.Component(c.name), Table: t}, tableCreated: l.leases[i].CreationTimestamp.Time, taken: l.now,
	}
	shares := t.Shares()
	for _, lease := range l.leases {
		report, _ := table.DecodeReport(lease.Annotations[table.ReportAnnotation])
		toServerTime(&lease, report)
		seen := gaps.Lease{Lease: &lease, Report: report, Silence: l.now.Sub(timeOf(lease.Spec.RenewTime))}
		switch c.role(&lease) {
		case table.RoleGuard:
			s.state.Guards = append(s.state.Guards, seen)
		case table.RoleBucket:
			s.state.Buckets = append(s.state.Buckets, seen)
			s.Replicas = append(s.Replicas, newReplica(seen, shares[lease.UID]))
		}
	}
	slices.SortFunc(s.Replicas, func(a, b replica) int { return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Bucket, b.Bucket)) })
	var staying []*table.Report
	for _, r := range s.Replicas {
		if r.staying() {
			staying = append(staying, r.lease.Report)
		}
	}
	s.Shortage = table.ShortageOf(staying)
	s.Wanted = demand.Of(s.state)
	s.Stock, s.StockPods = s.state.Stock()
	s.StockPods = stockPods(s.StockPods)
	s.findGaps()
	s.findProblems()
	return s, nil
}

// stockPods undoes knative's identities, which are the pod's name, "_" and a UUID.
func stockPods(holders []string) (pods []string) {
	for _, holder := range holders {
		pod, _, _ := strings.Cut(holder, "_")
		pods = append(pods, printable(pod))
	}
	return slices.Compact(pods)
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
	r.Objects, r.Bytes, r.Work = load.Objects, load.Bytes, float64(load.Work)/table.Worker
	r.Strain = float64(report.Strain) / table.Saturated
	r.Backlog = report.Backlog.Keys
	r.Wait = report.Backlog.Wait.Duration().Seconds()
	r.Version = printable(report.Build)
	if m := report.Memory; m.Capacity > 0 || len(m.Parked) > 0 {
		r.Capacity, r.Room = m.Capacity, &m.Room
	}
	r.LargestNamespace, r.Largest = printable(report.LargestNamespace), report.Largest
	r.Stale, r.Undecodable, r.Whole = printables(report.Stale), printables(report.Undecodable), printables(report.Whole)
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

func (s *snapshot) replica(uid types.UID) *replica {
	if i := slices.IndexFunc(s.Replicas, func(r replica) bool { return r.lease.UID == uid }); i >= 0 {
		return &s.Replicas[i]
	}
	return nil
}

// kinds returns what the replicas reconcile and divide, under the owner key and
// the UID key. It goes by those that have stopped only if none runs.
func (s *snapshot) kinds() (all ownership.Kinds) {
	anyLive := s.anyLive()
	for _, r := range s.Replicas {
		if r.lease.Report == nil || anyLive && !r.live() {
			continue
		}
		for _, k := range r.lease.Report.Kinds {
			all = all.With(k)
		}
	}
	return all
}
