// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file says since when keys have waited, and until when they will.

// joins returns when the first and the last of the staying replicas joined. They are zero with none.
func (s *snapshot) joins() (first, last time.Time) {
	var all []time.Time
	for _, r := range s.Replicas {
		if r.staying() {
			all = append(all, timeOf(r.lease.Spec.AcquireTime))
		}
	}
	if len(all) == 0 {
		return first, last
	}
	return slices.MinFunc(all, time.Time.Compare), slices.MaxFunc(all, time.Time.Compare)
}

func (s *snapshot) anyLive() bool {
	return slices.ContainsFunc(s.Replicas, func(r replica) bool { return r.live() })
}

func (s *snapshot) anyStaying() bool {
	return slices.ContainsFunc(s.Replicas, func(r replica) bool { return r.staying() })
}

// leaseDuration is the longest that a replica states.
func (s *snapshot) leaseDuration() (d time.Duration) {
	for _, b := range s.state.Buckets {
		d = max(d, table.Duration(b.Lease))
	}
	return d
}

// schedule returns gap's since and Until. A replica times each wait from when it
// first saw the cause, so none began before the first of them joined.
func (s *snapshot) schedule(g gaps.Gap) (since, until time.Time) {
	if !s.anyStaying() {
		return since, until
	}
	first, last := s.joins()
	seen := func(t time.Time) time.Time { return slices.MaxFunc([]time.Time{t, first}, time.Time.Compare) }
	switch wait := s.leaseDuration(); g.Cause {
	case gaps.NotRenewing:
		since = seen(timeOf(g.Owner.Spec.RenewTime))
		until = since.Add(wait)
	case gaps.TableLost:
		since = seen(s.tableCreated)
		until = since.Add(wait)
	case gaps.BucketEnded:
		since = seen(timeOf(g.Owner.Spec.RenewTime))
	case gaps.Ordinals, gaps.Unassigned:
		since = last
	case gaps.AfterStock:
		since = first
		for _, guard := range s.state.Guards {
			var taken time.Time
			switch {
			case table.Holder(guard.Lease) != s.state.Component.GuardHolder():
				// Stock's release leaves a duration of a second.
				taken = seen(timeOf(guard.Spec.RenewTime)).Add(table.Duration(guard.Lease))
			case guard.Annotations[table.SettlingAnnotation] != "":
				taken = seen(timeOf(guard.Spec.AcquireTime))
			}
			if taken.After(since) || taken.Equal(first) {
				since = taken
				until = taken.Add(wait)
			}
		}
	}
	return since, until
}

// outlook returns a sentence on when a gap will close, or nothing.
func (s *snapshot) outlook(g gap) string {
	when := "any moment now"
	if left := g.Until.Sub(s.taken); left >= time.Second/2 {
		when = "in " + duration.HumanDuration(left.Round(time.Second))
	}
	switch {
	case !g.Cause.Unowned() || s.overdue(g):
	case !s.anyStaying():
		return " No replica is there to take over."
	case !g.Until.IsZero() && s.taken.Sub(g.Until.Time) > 5*time.Second:
		return fmt.Sprintf(" That was due to end %s ago, but a failing API server puts it off.", duration.HumanDuration(s.taken.Sub(g.Until.Time)))
	case g.Cause == gaps.BucketDeleted:
		return fmt.Sprintf(" The others take over within %s.", duration.HumanDuration(s.leaseDuration()))
	case g.Cause == gaps.NotRenewing, g.Cause == gaps.BucketEnded:
		return " The others take over " + when + "."
	case !g.Until.IsZero():
		return " The wait ends " + when + "."
	}
	return ""
}
