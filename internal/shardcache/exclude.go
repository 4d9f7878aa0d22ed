// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import "time"

// This file is how the feed learns which namespaces to exclude, and when it
// re-opens its watch to exclude more.

const (
	// A watch is cut short at most 18 times in any minute.
	reopensPerSecond, reopenBurst = 0.2, 6
	// eventSize is a guess, to weigh wasted events against sending a selector again.
	eventSize = 4096
	// No event arrives while a watch opens. It is kept for uptimeFactor times as
	// long as that took, so a slow server delays few of them.
	uptimeFactor = 20
	// leastUptime lets the events of one burst count together.
	leastUptime = 500 * time.Millisecond
)

// settled returns when a watch that has just opened may be cut short.
func settled(asked time.Time) time.Time {
	return time.Now().Add(max(uptimeFactor*time.Since(asked), leastUptime))
}

// noteCached lets later requests exclude what is cached now: the read of a
// gain, or the watch after a loss.
func (f *feed) noteCached() {
	if chooser := f.source.chooser; chooser != nil {
		for _, count := range f.ledger.allCounts() {
			chooser.NoteObjects(count.Namespace, count.Objects)
		}
	}
}

// dropEvent accounts for an event from outside the watch's ranges.
func (f *feed) dropEvent(namespace string) {
	f.source.drop(namespace, f.stream.sent)
	if f.stream.sent.excludes {
		f.source.chooser.NoteEvent(namespace)
		f.stream.wasted++
	}
}

// couldExcludeMore reports whether the watch is worth re-opening, after an
// event that it should have excluded. That event is a recent version to resume from.
func (f *feed) couldExcludeMore() bool {
	s := f.stream
	if s.wasted*eventSize <= s.sent.excluded.Size || time.Now().Before(s.settled) || !f.reopens.TryAccept() {
		return false
	}
	s.wasted = 0
	return f.source.scope(watching, s.ranges).excluded.Selector != s.sent.excluded.Selector
}
