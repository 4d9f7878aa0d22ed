// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/knshard/knshard/test/sample/journal"
)

// Run is one reconcile.
type Run struct {
	Replica    *Replica
	Start, End time.Time
	Cancelled  bool
}

// Runs returns each key's reconciles, in the order that they started. One that
// was running when its process was killed or frozen ends there: what a frozen
// process does on waking, until it sees its context cancelled, is no guarantee.
func Runs(replicas ...*Replica) map[string][]Run {
	runs := map[string][]Run{}
	now := time.Now()
	for _, r := range replicas {
		add := func(key string, start, end time.Time, cancelled bool) {
			if i := slices.IndexFunc(r.halts, start.Before); i >= 0 && r.halts[i].Before(end) {
				end = r.halts[i]
			}
			runs[key] = append(runs[key], Run{r, start, end, cancelled})
		}
		open := map[string]time.Time{}
		for _, e := range r.Journal() {
			switch e.Event {
			case journal.Start:
				open[e.Key] = e.Time
			case journal.End, journal.Cancelled:
				add(e.Key, open[e.Key], e.Time, e.Event == journal.Cancelled)
				delete(open, e.Key)
			default:
			}
		}
		for key, start := range open {
			add(key, start, now, false)
		}
	}
	for _, list := range runs {
		slices.SortFunc(list, func(a, b Run) int { return a.Start.Compare(b.Start) })
	}
	return runs
}

// Overlaps describes each reconcile that began while another replica ran one of the same key.
func Overlaps(replicas ...*Replica) (overlaps []string) {
	for key, runs := range Runs(replicas...) {
		var latest Run
		for _, run := range runs {
			if run.Replica != latest.Replica && run.Start.Before(latest.End) {
				overlaps = append(overlaps, fmt.Sprintf("%s: %s began at %s, and %s ran until %s", key,
					run.Replica.Name, run.Start.Format(time.StampMicro), latest.Replica.Name, latest.End.Format(time.StampMicro)))
			}
			if run.End.After(latest.End) {
				latest = run
			}
		}
	}
	return overlaps
}

// Count returns how often each key has an event in the replicas' journals.
func Count(event journal.Event, replicas ...*Replica) map[string]int {
	counts := map[string]int{}
	for _, r := range replicas {
		for _, e := range r.Journal() {
			if e.Event == event {
				counts[e.Key]++
			}
		}
	}
	return counts
}

// CheckSafety fails unless the journals show no overlap, no reconcile on a
// half-filled cache, and no live Widget taken for deleted. It needs names that
// were not used twice.
func (c *Cluster) CheckSafety(replicas ...*Replica) {
	c.T.Helper()
	if len(Runs(replicas...)) == 0 {
		c.T.Fatalf("nothing was reconciled, so nothing is shown")
	}
	if overlaps := Overlaps(replicas...); len(overlaps) > 0 {
		c.T.Fatalf("%d reconciles overlapped, such as %s", len(overlaps), overlaps[0])
	}
	if missed := Count(journal.NoChild, replicas...); len(missed) > 0 {
		c.T.Fatalf("reconciles missed a child that existed: %v", slices.Sorted(maps.Keys(missed)))
	}
	for _, event := range []journal.Event{journal.Deleted, journal.Observed, journal.Finalized} {
		counts := Count(event, replicas...)
		for key, w := range c.Widgets() {
			if counts[key] > 0 && w.DeletionTimestamp == nil {
				c.T.Fatalf("%s is live, but a journal has %q for it", key, event)
			}
		}
	}
}

// WaitResumed waits until each key has been reconciled by one of the replicas
// after since, and returns how long after it the last key began.
func (c *Cluster) WaitResumed(keys []string, since time.Time, replicas ...*Replica) (took time.Duration) {
	c.T.Helper()
	Eventually(c.T, "every key is reconciled again", func() error {
		runs := Runs(replicas...)
		for _, key := range keys {
			i := slices.IndexFunc(runs[key], func(r Run) bool { return r.Start.After(since) })
			if i < 0 {
				return fmt.Errorf("%s is not", key)
			}
			took = max(took, runs[key][i].Start.Sub(since))
		}
		return nil
	})
	return took
}

// LongestPause returns the longest time between from and to for which one of the keys was not being reconciled.
func LongestPause(keys []string, from, to time.Time, replicas ...*Replica) (longest time.Duration) {
	runs, window := Runs(replicas...), to.Sub(from)
	for _, key := range keys {
		var reached time.Duration
		for _, run := range runs[key] {
			longest, reached = max(longest, min(run.Start.Sub(from), window)-reached), max(reached, run.End.Sub(from))
		}
		longest = max(longest, window-reached)
	}
	return longest
}

// WorkerTime returns how long a replica's reconciles ran between from and to.
func WorkerTime(from, to time.Time, r *Replica) (spent time.Duration) {
	for _, runs := range Runs(r) {
		for _, run := range runs {
			spent += max(min(run.End.Sub(from), to.Sub(from))-max(run.Start.Sub(from), 0), 0)
		}
	}
	return spent
}

// IdleShare returns the share of the time between from and to for which keys were not being reconciled.
func IdleShare(keys []string, from, to time.Time, replicas ...*Replica) float64 {
	runs, window := Runs(replicas...), to.Sub(from)
	var busy time.Duration
	for _, key := range keys {
		// Stock replicas can overlap, which must not count twice.
		var reached time.Duration
		for _, run := range runs[key] {
			start, end := max(run.Start.Sub(from), reached), min(run.End.Sub(from), window)
			busy, reached = busy+max(end-start, 0), max(reached, end)
		}
	}
	return 1 - busy.Seconds()/(window.Seconds()*float64(len(keys)))
}
