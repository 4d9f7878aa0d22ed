// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// view is one consistent list of the component's Leases. Only this replica's own fencing of a bucket changes it.
type view struct {
	// number counts the lists that had begun with this one.
	number int
	// began is a time before the list was taken.
	began time.Time

	tableLease *coordinationv1.Lease
	// tableErr says why a table that exists cannot be read.
	tableErr error
	table    table.Table
	shares   map[types.UID]hashrange.Set

	buckets []*bucket // by name
	guards  map[string]*coordinationv1.Lease
}

// bucket is a replica's Lease, as a view shows it.
type bucket struct {
	*coordinationv1.Lease
	// report is nil if it cannot be read.
	report *table.Report
}

// held is false of a bucket that is fenced or released. It is never held again.
func (b *bucket) held() bool {
	return table.Holder(b.Lease) != ""
}

// newView picks the component's Leases out of a list. decode reads a bucket's report.
func newView(cfg *Config, leases []coordinationv1.Lease, previous *view, decode func(*coordinationv1.Lease) *table.Report) *view {
	v := &view{guards: make(map[string]*coordinationv1.Lease, len(cfg.Guards))}
	tableName := cfg.Component.TableName()
	for _, item := range leases {
		l := &item // A copy, which does not keep the whole list alive.
		_, isGuard := slices.BinarySearch(cfg.Guards, l.Name)
		switch ours := l.Labels[table.ComponentLabel] == string(cfg.Component); {
		case isGuard:
			v.guards[l.Name] = l
		case l.Name == tableName && !ours:
			v.tableLease = l
			v.tableErr = fmt.Errorf("it lacks the label %s", cfg.Component.Selector())
		case l.Name == tableName:
			v.setTable(l, previous)
		case ours && l.Labels[table.RoleLabel] == table.RoleBucket:
			v.buckets = append(v.buckets, &bucket{Lease: l, report: decode(l)})
		}
	}
	slices.SortFunc(v.buckets, func(a, b *bucket) int { return cmp.Compare(a.Name, b.Name) })
	return v
}

func (v *view) setTable(l *coordinationv1.Lease, previous *view) {
	v.tableLease = l
	text := l.Annotations[table.TableAnnotation]
	if previous != nil && previous.hasTable() && previous.tableLease.Annotations[table.TableAnnotation] == text {
		v.table = previous.table
		v.shares = previous.shares
		return
	}
	v.table, v.tableErr = table.Decode(text)
	v.shares = v.table.Shares()
}

// checkTable fails for a table that this replica must neither follow nor replace.
func (v *view) checkTable(cfg *Config) error {
	switch {
	case errors.Is(v.tableErr, table.ErrVersion):
		return fmt.Errorf("the table in Lease %s/%s has an %w: run the release that wrote it, or stop every replica and delete that Lease",
			cfg.Namespace, v.tableLease.Name, v.tableErr)
	case v.hasTable() && v.table.Key != cfg.Key:
		return fmt.Errorf("the table in Lease %s/%s uses the shard key %q, and this replica %q: to change the key, stop every replica and delete that Lease",
			cfg.Namespace, v.tableLease.Name, v.table.Key, cfg.Key)
	}
	return nil
}

func (v *view) hasTable() bool {
	return v.tableLease != nil && v.tableErr == nil
}

// tableUID is empty unless the table can be read.
func (v *view) tableUID() types.UID {
	if !v.hasTable() {
		return ""
	}
	return v.tableLease.UID
}

func (v *view) bucket(uid types.UID) *bucket {
	for _, b := range v.buckets {
		if b.UID == uid {
			return b
		}
	}
	return nil
}

// oldest returns the first bucket to have been created, of those that pass filter. It is nil if none does.
func (v *view) oldest(filter func(*bucket) bool) (oldest *bucket) {
	for _, b := range v.buckets {
		if (oldest == nil || b.CreationTimestamp.Before(&oldest.CreationTimestamp)) && filter(b) {
			oldest = b
		}
	}
	return oldest
}

// firstInstall reports whether no replica is known to have seen an earlier
// table. firstTable is the first that this one saw.
func (v *view) firstInstall(firstTable types.UID) bool {
	var current types.UID
	if v.tableLease != nil {
		current = v.tableLease.UID
	}
	earlier := func(uid types.UID) bool { return uid != "" && uid != current }
	return !earlier(firstTable) && !slices.ContainsFunc(v.buckets, func(b *bucket) bool {
		return b.report == nil || earlier(b.report.FirstTable)
	})
}

// holders names the pods to which t gives parts of ranges.
func (v *view) holders(t table.Table, ranges hashrange.Set) []string {
	var pods []string
	for uid, share := range t.Shares() {
		if b := v.bucket(uid); b != nil && share.Overlaps(ranges) {
			pods = append(pods, table.Holder(b.Lease))
		}
	}
	slices.Sort(pods)
	return pods
}
