// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package gaps works out from a component's Leases which keys are not being
// reconciled, and why. The replicas' metrics and kubectl-shard both go by it, so
// they agree. It decides nothing about who may admit a key.
package gaps

import (
	"cmp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Cause says why keys wait. Its values are those of a metric's label.
type Cause string

// The causes. docs/operating.md explains them.
const (
	Unassigned    Cause = "unassigned"
	TableLost     Cause = "table-lost"
	BucketDeleted Cause = "bucket-deleted"
	BucketEnded   Cause = "bucket-ended"
	NotRenewing   Cause = "not-renewing"
	Stale         Cause = "stale"
	AfterStock    Cause = "after-stock"
	Ordinals      Cause = "ordinals"
	NoRoom        Cause = "no-room"
	Joining       Cause = "joining"
	Reading       Cause = "reading"

	// A replica states these itself, in table.Report's Paused. So their values are stored.
	Draining    Cause = "draining"
	CannotRead  Cause = "cannot-read"
	Withheld    Cause = "withheld"
	Guards      Cause = "guards"
	Undecodable Cause = "undecodable"
)

// Moving reports whether the cause is a step of an ordinary handover.
func (c Cause) Moving() bool {
	return c == Joining || c == Reading || c == Draining
}

// Unowned reports whether the cause leaves whole rows with no replica that can work on them.
func (c Cause) Unowned() bool {
	return !c.Moving() && c != Undecodable
}

// Lease is a bucket or one of stock election's Leases, as somebody has seen it.
type Lease struct {
	*coordinationv1.Lease
	// Report is nil unless the Lease is a bucket with one that can be read.
	Report *table.Report
	// Silence is how long it has gone without a renewal.
	Silence time.Duration
}

// leastDelay is how overdue a renewal must be to count as missed, however short the period.
const leastDelay = 1500 * time.Millisecond

// LateAfter returns how long it takes to miss two renewals of a Lease with that
// duration. The period is 0 if it is unknown.
func LateAfter(period, duration time.Duration) time.Duration {
	if period <= 0 {
		return duration * 2 / 3
	}
	return min(period+max(period, leastDelay), duration)
}

// Late reports whether a bucket has missed two renewals.
func (l Lease) Late() bool {
	var period time.Duration
	if l.Report != nil {
		period = l.Report.Period.Duration()
	}
	return l.Silence >= LateAfter(period, table.Duration(l.Lease))
}

// State is what is known of a component.
type State struct {
	Component table.Component
	Table     table.Table
	Buckets   []Lease
	// Guards are those of stock election's Leases that exist, and are known to be the component's.
	Guards []Lease
}

// Stock reports whether stock replicas have the keys, and names those that are known.
func (s State) Stock() (active bool, holders []string) {
	var period time.Duration
	for _, b := range s.Buckets {
		if r := b.Report; r != nil {
			period = max(period, cmp.Or(r.StockPeriod, r.Period).Duration())
			// With map-lease-prefix, only the replicas know stock's Leases until they have taken them.
			active = active || len(s.Guards) == 0 && table.Holder(b.Lease) != "" && !b.Late() && r.Waiting && !r.Joining && r.Ordinal == ""
		}
	}
	for _, g := range s.Guards {
		if holder := table.Holder(g.Lease); holder != "" && holder != s.Component.GuardHolder() && g.Silence < LateAfter(period, table.Duration(g.Lease)) {
			holders = append(holders, holder)
		}
	}
	slices.Sort(holders)
	return active || len(holders) > 0, slices.Compact(holders)
}

// Gap is a range whose keys are not being reconciled.
type Gap struct {
	Range hashrange.Range
	Cause Cause
	// Owner is the bucket that the table gives the range to. It is nil if there is no such Lease.
	Owner *Lease
}

// Gaps returns the gaps in the order of the table's rows. There are none while stock replicas have the keys.
func (s State) Gaps() (gaps []Gap) {
	if active, _ := s.Stock(); active {
		return nil
	}
	for i, row := range s.Table.Rows {
		owner, rest := s.bucket(row.Bucket), hashrange.Set{s.Table.Range(i)}
		take := func(cause Cause, ranges hashrange.Set) {
			for _, r := range rest.Intersect(ranges) {
				gaps = append(gaps, Gap{r, cause, owner})
			}
			rest = rest.Minus(ranges)
		}
		if cause := causeOfAll(row.Bucket, owner); cause != "" {
			if cause == Unassigned || cause == BucketEnded {
				cause = cmp.Or(s.stockWait(), cause)
			}
			take(cause, rest)
		} else if r := owner.Report; r != nil {
			for _, p := range r.Paused {
				take(Cause(p.Cause), table.Ranges(p.Ranges))
			}
			unsynced := rest.Minus(r.SyncedRanges())
			take(NoRoom, unsynced.Intersect(table.Ranges(r.Memory.Parked)))
			take(Reading, unsynced)
		}
	}
	return gaps
}

// stockWait returns why live replicas could not work on a row even if they had it, if stock is the reason.
func (s State) stockWait() Cause {
	for i, b := range s.Buckets {
		if cause := causeOfAll(b.UID, &s.Buckets[i]); cause == AfterStock || cause == Ordinals {
			return cause
		}
	}
	return ""
}

func (s State) bucket(uid types.UID) *Lease {
	if i := slices.IndexFunc(s.Buckets, func(b Lease) bool { return b.UID == uid }); i >= 0 {
		return &s.Buckets[i]
	}
	return nil
}

// causeOfAll returns what keeps every row of a bucket waiting, if anything does.
func causeOfAll(uid types.UID, b *Lease) Cause {
	switch {
	case uid == table.Nobody || uid == table.Released:
		return Unassigned
	case uid == table.Unknown:
		return TableLost
	case b == nil:
		return BucketDeleted
	case table.Holder(b.Lease) == "":
		return BucketEnded
	case b.Late():
		return NotRenewing
	}
	switch r := b.Report; {
	case r == nil:
	case r.Leaving && len(r.Offers) == 0: // With offers, it works on while the others read.
		return Draining
	case len(r.Stale) > 0:
		return Stale
	case r.Joining:
		return Joining
	case r.Waiting && len(r.WaitingFor) > 0:
		return Ordinals
	case r.Waiting:
		return AfterStock
	}
	return ""
}
