// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// view is one consistent list of the component's Leases.
type view struct {
	// began is a time before the list was taken.
	began time.Time
	// outdated is set once this replica has tried to write the table.
	outdated bool

	tableLease *coordinationv1.Lease
	// tableErr says why a table that exists cannot be read.
	tableErr error
	table    table.Table
	shares   map[types.UID]hashrange.Set

	buckets []*bucket // by name
	guards  map[string]*coordinationv1.Lease
}

type bucket struct {
	*coordinationv1.Lease
	// report is nil if it cannot be read.
	report *table.Report
	// since is when this version of the Lease was first seen.
	since time.Time
	// fresh is set if it is held and was renewed of late.
	fresh bool
}

func (b *bucket) held() bool {
	return table.Holder(b.Lease) != ""
}

func (r *Replica) newView(leases []coordinationv1.Lease, began time.Time) (*view, error) {
	v := &view{began: began, guards: map[string]*coordinationv1.Lease{}}
	now := r.Clock.Now()
	for i := range leases {
		l := &leases[i]
		seen, _ := r.sightings.note(l, now)
		switch role := l.Labels[table.RoleLabel]; {
		case l.Name == r.Component.TableName():
			v.tableLease, v.table, v.tableErr = l, seen.table, seen.tableErr
		case role == table.RoleBucket:
			b := &bucket{Lease: l, report: seen.report, since: seen.since}
			b.fresh = b.held() && now.Sub(b.since) < withDrift(r.expiry(b))
			v.buckets = append(v.buckets, b)
		case role == table.RoleGuard:
			v.guards[l.Name] = l
		}
	}
	r.sightings.keepOnly(leases, began)
	slices.SortFunc(v.buckets, func(a, b *bucket) int { return cmp.Compare(a.Name, b.Name) })

	if v.tableLease != nil && r.identity.firstTable == "" {
		r.identity.firstTable = v.tableLease.UID
	}
	name := r.Namespace + "/" + r.Component.TableName()
	switch {
	case errors.Is(v.tableErr, table.ErrVersion):
		return nil, fatal{fmt.Errorf("the table in Lease %s has an %w: run the release that wrote it, or stop every replica and delete that Lease",
			name, v.tableErr)}
	case v.hasTable() && v.table.Key != r.Key:
		return nil, fatal{fmt.Errorf("the table in Lease %s uses the shard key %q, and this replica %q: to change the key, stop every replica and delete that Lease",
			name, v.table.Key, r.Key)}
	}
	v.shares = v.table.Shares()
	return v, nil
}

// expiry is how long b must go unrenewed to be dead. Its own duration counts
// too, because replicas differ while a new one is being rolled out.
func (r *Replica) expiry(b *bucket) time.Duration {
	return max(r.Timing.LeaseDuration, table.Duration(b.Lease))
}

func (v *view) hasTable() bool {
	return v.tableLease != nil && v.tableErr == nil
}

func (v *view) bucket(uid types.UID) *bucket {
	for _, b := range v.buckets {
		if b.UID == uid {
			return b
		}
	}
	return nil
}

// staying reports whether b is alive and means to remain.
func (b *bucket) staying() bool {
	return b.fresh && b.report != nil && !b.report.Leaving
}

// able reports whether b is a good place for rows.
func (b *bucket) able() bool {
	return b.staying() && !b.report.BackingOff
}

// current reports whether b's load is that of the rows it has now.
func (v *view) current(b *bucket) bool {
	return b.report.SyncedRanges().Equal(v.shares[b.UID])
}

// members returns the buckets that pass the filter, by name.
func (v *view) members(filter func(*bucket) bool) []balance.Member {
	var members []balance.Member
	var syncing []int
	var known, total int
	for _, b := range v.buckets {
		if !filter(b) {
			continue
		}
		m := balance.Member{Bucket: b.UID, Load: b.report.Objects(), Largest: b.report.Largest, Smallest: b.report.Smallest}
		if !v.current(b) {
			syncing = append(syncing, len(members))
		} else if m.Load > 0 {
			known, total = known+1, total+m.Load
		}
		members = append(members, m)
	}
	// One that is still reading its rows would look empty, and be given more.
	for _, i := range syncing {
		members[i].Load = max(members[i].Load, total/max(known, 1))
	}
	return members
}

// takers returns the members for rows that must go somewhere.
func (v *view) takers() []balance.Member {
	if able := v.members((*bucket).able); len(able) > 0 {
		return able
	}
	return v.members((*bucket).staying)
}
