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
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/demand"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/pure/table"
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
