// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package balance

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// Plan returns the shares that n replicas reach when they start together.
func Plan(points Points, n int) []hashrange.Set {
	members := make([]Member, n)
	for i := range members {
		members[i].Bucket = types.UID(fmt.Sprintf("%09d", i))
	}
	t := Spread(table.New("", table.Nobody), hashrange.All(), points, members)
	for {
		byBucket, shares := t.Shares(), make([]hashrange.Set, n)
		for i, m := range members {
			shares[i] = byBucket[m.Bucket]
			members[i] = Measure(m.Bucket, shares[i], points)
		}
		move, ok := Next(members, true)
		if !ok {
			return shares
		}
		run, ok := move.Pick(t, points)
		if !ok {
			return shares
		}
		t = t.Assign(run, move.To)
	}
}
