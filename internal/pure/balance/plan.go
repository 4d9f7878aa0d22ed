// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Plan returns the shares that n replicas reach when they start together.
func Plan(points Points, n int) []hashrange.Set {
	buckets := make([]types.UID, n)
	for i := range buckets {
		buckets[i] = types.UID(fmt.Sprintf("%09d", i))
	}
	t := Spread(table.New("", table.Nobody), hashrange.All(), points, measureAll(table.Table{}, buckets, points))
	for next := range moves(t, buckets, points, true) {
		t = next
	}
	byBucket, shares := t.Shares(), make([]hashrange.Set, n)
	for i, bucket := range buckets {
		shares[i] = byBucket[bucket]
	}
	return shares
}

// moves yields the table after each move, and the range that moved, until no
// move is left. It plays the part of replicas that all have the same points.
func moves(t table.Table, buckets []types.UID, points Points, inProgress bool) iter.Seq2[table.Table, hashrange.Range] {
	return func(yield func(table.Table, hashrange.Range) bool) {
		for ; ; inProgress = true {
			members := measureAll(t, buckets, points)
			move, ok := Next(members, Size(members), inProgress)
			if !ok {
				return
			}
			run, ok := move.Pick(t, t.Shares()[move.From], points)
			if !ok {
				return
			}
			t = t.Assign(run, move.To)
			if !yield(t, run) {
				return
			}
		}
	}
}

func measureAll(t table.Table, buckets []types.UID, points Points) []Member {
	shares := t.Shares()
	members := make([]Member, len(buckets))
	for i, bucket := range buckets {
		members[i] = Measure(bucket, shares[bucket], points)
	}
	return members
}
