// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package table is what replicas store in Leases: the table that assigns rows
// to buckets, and each bucket's report. docs/format.md specifies the format.
//
// A table's rows ascend from hash 0, and each ends where the next starts. So
// every hash has exactly one owner in any table that can be decoded at all.
//
// Whatever a release has stored must stay readable, so a field can be added
// but never change its meaning. The files in testdata pin each version.
package table

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Owners that are not buckets.
const (
	// Nobody owns the rows of a first install, which no replica has admitted.
	Nobody types.UID = "nobody"
	// Unknown owns the rows of a table that replaces a lost one. It is waited
	// for like any bucket whose Lease is absent.
	Unknown types.UID = "unknown"
	// Released owns rows whose bucket had ended, and was deleted to make room under a quota.
	Released types.UID = "released"
)

// Row gives a bucket the hashes from Start up to the next row's.
type Row struct {
	Start  Hash      `json:"start"`
	Bucket types.UID `json:"bucket"`
}

// Table assigns every hash to one bucket. No method changes it in place.
type Table struct {
	Key   hashrange.Key `json:"key"`
	Epoch uint64        `json:"epoch"`
	Rows  []Row         `json:"rows"`
	// NamespaceKeys names the controllers whose keys are Namespaces, and have the hashes of their names.
	NamespaceKeys []string `json:"namespaceKeys,omitempty"`
}

// New returns a table with one row.
func New(key hashrange.Key, owner types.UID) Table {
	return Table{Key: key, Epoch: 1, Rows: []Row{{Bucket: owner}}}
}

// Range returns the hashes of row i.
func (t Table) Range(i int) hashrange.Range {
	r := hashrange.Range{First: uint64(t.Rows[i].Start), Last: math.MaxUint64}
	if i+1 < len(t.Rows) {
		r.Last = uint64(t.Rows[i+1].Start) - 1
	}
	return r
}

// Owner returns the bucket whose row has hash.
func (t Table) Owner(hash uint64) types.UID {
	i, found := slices.BinarySearchFunc(t.Rows, Hash(hash), func(r Row, h Hash) int { return cmp.Compare(r.Start, h) })
	if !found {
		i--
	}
	return t.Rows[i].Bucket
}

// Neighbours returns the owners on either side of r. One is empty at an end of the space.
func (t Table) Neighbours(r hashrange.Range) (below, above types.UID) {
	if r.First > 0 {
		below = t.Owner(r.First - 1)
	}
	if r.Last < math.MaxUint64 {
		above = t.Owner(r.Last + 1)
	}
	return below, above
}

// Shares returns the ranges of every bucket that has a row.
func (t Table) Shares() map[types.UID]hashrange.Set {
	shares := map[types.UID]hashrange.Set{}
	for i, row := range t.Rows {
		shares[row.Bucket] = append(shares[row.Bucket], t.Range(i))
	}
	return shares
}

// Assign returns the table with r given to bucket. Rows of one bucket that touch are merged.
func (t Table) Assign(r hashrange.Range, bucket types.UID) Table {
	rows := make([]Row, 0, len(t.Rows)+2)
	for _, row := range t.Rows {
		if uint64(row.Start) < r.First {
			rows = append(rows, row)
		}
	}
	rows = append(rows, Row{Hash(r.First), bucket})
	if r.Last < math.MaxUint64 {
		rows = append(rows, Row{Hash(r.Last + 1), t.Owner(r.Last + 1)})
		for _, row := range t.Rows {
			if uint64(row.Start) > r.Last+1 {
				rows = append(rows, row)
			}
		}
	}
	t.Rows = merge(rows)
	return t
}

// AssignAll is Assign for several ranges.
func (t Table) AssignAll(ranges hashrange.Set, bucket types.UID) Table {
	for _, r := range ranges {
		t = t.Assign(r, bucket)
	}
	return t
}

func merge(rows []Row) []Row {
	return slices.CompactFunc(rows, func(a, b Row) bool { return a.Bucket == b.Bucket })
}
