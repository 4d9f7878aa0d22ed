// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/knshard/knshard/internal/table"
)

// sightings remembers when each Lease was last seen to change. Expiry is timed
// from that, on this machine's clock, and never from a time in the Lease.
type sightings struct {
	mu    sync.Mutex
	byUID map[types.UID]sighting
	// longest is the longest duration that a bucket has stated.
	longest time.Duration
}

type sighting struct {
	lease *coordinationv1.Lease
	since time.Time

	report   *table.Report
	table    table.Table
	tableErr error
}

// Observe takes an event from a watch on the component's Leases. The watch
// starts timers and prompts turns. It may lag, so it decides nothing.
func (r *Replica) Observe(l *coordinationv1.Lease, deleted bool) {
	if _, news := r.sightings.note(l, r.Clock.Now()); news || deleted {
		r.Wake.Raise()
	}
}

// note returns the sighting of this very version of l, and whether it shows
// more than a renewal.
func (s *sightings) note(l *coordinationv1.Lease, now time.Time) (seen sighting, news bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.byUID[l.UID]
	if known && last.lease.ResourceVersion == l.ResourceVersion {
		return last, false
	}

	// A list's item is copied so that it does not keep the whole list alive.
	seen = sighting{lease: new(*l), since: now}
	switch text := l.Annotations[table.ReportAnnotation]; {
	case l.Labels[table.RoleLabel] != table.RoleBucket:
		seen.table, seen.tableErr = table.Decode(l.Annotations[table.TableAnnotation])
	case known && text == last.lease.Annotations[table.ReportAnnotation]:
		seen.report = last.report
	default:
		seen.report, _ = table.DecodeReport(text)
		s.longest = max(s.longest, table.Duration(l))
	}

	if known {
		if order, err := resourceversion.CompareResourceVersion(l.ResourceVersion, last.lease.ResourceVersion); err == nil && order < 0 {
			return seen, false
		}
	}
	if s.byUID == nil {
		s.byUID = map[types.UID]sighting{}
	}
	s.byUID[l.UID] = seen
	return seen, !known || !onlyRenewed(last, seen)
}

func onlyRenewed(a, b sighting) bool {
	same := func(annotation string) bool {
		return a.lease.Annotations[annotation] == b.lease.Annotations[annotation]
	}
	return table.Holder(a.lease) == table.Holder(b.lease) && sameState(a.report, b.report) &&
		same(table.TableAnnotation) && same(table.SettlingAnnotation)
}

// sameState compares what others must hear of at once. Load can wait for a renewal.
func sameState(a, b *table.Report) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.FirstTable == b.FirstTable && slices.Equal(a.Synced, b.Synced) &&
		a.Leaving == b.Leaving && a.BackingOff == b.BackingOff && a.Waiting == b.Waiting
}

// keepOnly forgets the Leases that a list, begun at the given time, shows to be gone.
func (s *sightings) keepOnly(leases []coordinationv1.Lease, began time.Time) {
	listed := make(map[types.UID]bool, len(leases))
	for i := range leases {
		listed[leases[i].UID] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byUID, func(uid types.UID, seen sighting) bool { return !listed[uid] && seen.since.Before(began) })
}

// restart times every Lease from now.
func (s *sightings) restart(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, seen := range s.byUID {
		seen.since = now
		s.byUID[uid] = seen
	}
}

func (s *sightings) longestDuration() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.longest
}
