// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/ownership"
	"github.com/knshard/knshard/internal/table"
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
	Unowned   []gap         `json:"unowned"`
	Moving    []gap         `json:"moving"`
	// Shortage is what fits in no replica's memory.
	Shortage table.Shortage `json:"shortage,omitzero"`

	table table.Table
	taken time.Time
}

type replica struct {
	Bucket           string      `json:"bucket"`
	Pod              string      `json:"pod"`
	State            string      `json:"state"`
	Objects          int         `json:"objects"`
	Bytes            int64       `json:"bytes,omitempty"`
	Rows             []string    `json:"rows"`
	Renewed          metav1.Time `json:"renewed"`
	Filtering        string      `json:"filtering"`
	FilteringMode    string      `json:"filteringMode"`
	LargestNamespace string      `json:"largestNamespace,omitempty"`
	Largest          int         `json:"largest,omitempty"`
	Stale            []string    `json:"stale,omitempty"`
	Undecodable      []string    `json:"undecodable,omitempty"`

	uid    types.UID
	synced hashrange.Set
	// report is nil unless it can be read, and the bucket is held.
	report *table.Report
	kinds  ownership.Kinds
}

// gap is a range whose keys are not being reconciled.
type gap struct {
	Range  string `json:"range"`
	Reason string `json:"reason"`

	hashes hashrange.Range
}

func (a *app) listLeases(ctx context.Context) (namespace string, leases []coordinationv1.Lease, err error) {
	if namespace, err = a.namespace(); err != nil {
		return "", nil, err
	}
	cfg, err := a.flags.ToRESTConfig()
	if err != nil {
		return "", nil, err
	}
	client, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return "", nil, err
	}
	list, err := client.Leases(namespace).List(ctx, metav1.ListOptions{LabelSelector: table.ComponentLabel})
	if err != nil {
		return "", nil, err
	}
	return namespace, list.Items, nil
}

// components leaves out those of which only guards remain, after a rollback.
func components(leases []coordinationv1.Lease) []string {
	names := sets.New[string]()
	for _, l := range leases {
		if l.Labels[table.RoleLabel] != table.RoleGuard {
			names.Insert(l.Labels[table.ComponentLabel])
		}
	}
	return sets.List(names)
}

func (a *app) snapshot(ctx context.Context) (*snapshot, error) {
	namespace, leases, err := a.listLeases(ctx)
	if err != nil {
		return nil, err
	}
	return newSnapshot(namespace, strings.ToLower(a.component), leases, time.Now())
}

func newSnapshot(namespace, component string, leases []coordinationv1.Lease, now time.Time) (*snapshot, error) {
	switch all := components(leases); {
	case len(all) == 0:
		return nil, fmt.Errorf("no table in namespace %q: pass -n with the namespace of a controller that runs in lease mode", namespace)
	case component == "" && len(all) > 1:
		return nil, fmt.Errorf("namespace %q has several sharded components: choose one of %s with --component", namespace, strings.Join(all, ", "))
	case component == "":
		component = all[0]
	case !slices.Contains(all, component):
		return nil, fmt.Errorf("no table for component %q in namespace %q, which has %s", component, namespace, strings.Join(all, ", "))
	}
	i := slices.IndexFunc(leases, func(l coordinationv1.Lease) bool { return l.Name == table.Component(component).TableName() })
	if i < 0 {
		return nil, fmt.Errorf("no table for component %q in namespace %q, so no key is owned: a running replica re-creates it", component, namespace)
	}
	t, err := table.Decode(leases[i].Annotations[table.TableAnnotation])
	if err != nil {
		return nil, fmt.Errorf("cannot read the table in Lease %s/%s: %w", namespace, leases[i].Name, err)
	}

	s := &snapshot{
		Component: printable(component), Namespace: printable(namespace), Key: t.Key, Epoch: t.Epoch,
		Replicas: []replica{}, Unowned: []gap{}, Moving: []gap{}, table: t, taken: now,
	}
	shares := t.Shares()
	for _, l := range leases {
		if l.Labels[table.ComponentLabel] == component && l.Labels[table.RoleLabel] == table.RoleBucket {
			s.Replicas = append(s.Replicas, newReplica(&l, shares[l.UID], now))
		}
	}
	slices.SortFunc(s.Replicas, func(a, b replica) int { return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Bucket, b.Bucket)) })
	for i, row := range t.Rows {
		s.noteGaps(t.Range(i), row.Bucket)
	}
	var live []*table.Report
	for _, r := range s.Replicas {
		if r.report != nil && !slices.Contains([]string{stateExpired, stateLate, stateLeaving}, r.State) {
			live = append(live, r.report)
		}
	}
	s.Shortage = table.ShortageOf(live)
	return s, nil
}

func newReplica(l *coordinationv1.Lease, share hashrange.Set, now time.Time) replica {
	r := replica{Bucket: printable(l.Name), Pod: printable(table.Holder(l)), Rows: []string{}, uid: l.UID}
	for _, hashes := range share {
		r.Rows = append(r.Rows, hashes.String())
	}
	if l.Spec.RenewTime != nil {
		r.Renewed = metav1.NewTime(l.Spec.RenewTime.Time)
	}
	report, err := table.DecodeReport(l.Annotations[table.ReportAnnotation])
	if err == nil {
		r.kinds = report.Kinds
	}
	if err == nil && r.Pod != "" {
		r.Objects, r.synced, r.Filtering = report.Objects(), report.SyncedRanges(), "server-side"
		r.report, r.Bytes = report, table.Total(report.Load).Bytes
		r.LargestNamespace, r.Largest = printable(report.LargestNamespace), report.Largest
		for _, resource := range report.Stale {
			r.Stale = append(r.Stale, printable(resource))
		}
		for _, object := range report.Undecodable {
			r.Undecodable = append(r.Undecodable, printable(object))
		}
		// The first release has only two modes, which the flag tells apart.
		implied := filtering.ByRange
		if report.Fallback {
			r.Filtering, implied = "fallback", filtering.InClient
		}
		r.FilteringMode = printable(string(cmp.Or(report.Filtering, implied)))
	}
	switch age := now.Sub(r.Renewed.Time); {
	case r.Pod == "":
		r.State = stateGone
	case age > table.Duration(l):
		r.State = stateExpired
	case age > table.Duration(l)*2/3:
		r.State = stateLate
	case err != nil:
		r.State = stateUnreadable
	case report.Leaving:
		r.State = stateLeaving
	case report.Joining:
		r.State = stateJoining
	case len(report.Stale) > 0:
		r.State = stateStale
	case report.Waiting:
		r.State = stateWaiting
	case !share.Minus(r.synced).Minus(table.Ranges(report.Memory.Parked)).Empty():
		r.State = stateSyncing
	case !share.Minus(r.synced).Empty():
		r.State = stateFull
	case report.BackingOff:
		r.State = stateBackingOff
	default:
		r.State = stateActive
	}
	return r
}

func (s *snapshot) replica(uid types.UID) *replica {
	if i := slices.IndexFunc(s.Replicas, func(r replica) bool { return r.uid == uid }); i >= 0 {
		return &s.Replicas[i]
	}
	return nil
}

// kinds returns what the replicas reconcile and divide, under the owner key.
func (s *snapshot) kinds() (all ownership.Kinds) {
	for _, r := range s.Replicas {
		for _, k := range r.kinds {
			all = all.With(k)
		}
	}
	return all
}

func (s *snapshot) noteGaps(row hashrange.Range, owner types.UID) {
	note := func(gaps *[]gap, hashes hashrange.Range, reason string) {
		*gaps = append(*gaps, gap{hashes.String(), reason, hashes})
	}
	switch r := s.replica(owner); {
	case owner == table.Nobody:
		note(&s.Unowned, row, "not assigned yet")
	case owner == table.Unknown:
		note(&s.Unowned, row, "the table was re-created, and its rows are assigned after one lease duration")
	case r == nil:
		note(&s.Unowned, row, "its bucket's Lease was deleted")
	case r.State == stateGone:
		note(&s.Unowned, row, r.Bucket+" was released or fenced")
	case r.State == stateExpired, r.State == stateLate:
		note(&s.Unowned, row, r.Pod+" has stopped renewing")
	case r.State == stateStale:
		note(&s.Unowned, row, r.Pod+" cannot catch up with "+strings.Join(r.Stale, ", "))
	case r.State == stateJoining:
		note(&s.Moving, row, r.Pod+" has not finished joining")
	case r.State == stateWaiting && len(r.report.WaitingFor) > 0:
		note(&s.Unowned, row, r.Pod+" waits until these pods are sharded too: "+printable(strings.Join(r.report.WaitingFor, ", ")))
	case r.State == stateWaiting:
		note(&s.Unowned, row, r.Pod+" waits for stock replicas to stop")
	case r.State == stateLeaving && len(r.report.Offers) > 0:
		// It works on while the others read.
	case r.State == stateLeaving:
		note(&s.Moving, row, r.Pod+" is draining it")
	case r.State == stateSyncing, r.State == stateFull:
		unsynced, parked := (hashrange.Set{row}).Minus(r.synced), table.Ranges(r.report.Memory.Parked)
		for _, hashes := range unsynced.Minus(parked) {
			note(&s.Moving, hashes, r.Pod+" is reading it")
		}
		for _, hashes := range unsynced.Intersect(parked) {
			note(&s.Unowned, hashes, r.Pod+" has no memory left for it")
		}
	}
}
