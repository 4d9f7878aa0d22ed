// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import "time"

// This file is how the watcher learns which namespaces to exclude, and when it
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
func (s *source) noteCached(l *ledger) {
	if s.chooser != nil {
		for _, count := range l.allCounts() {
			s.chooser.NoteObjects(count.Namespace, count.Objects)
		}
	}
}

// dropEvent accounts for an event from outside the watch's ranges.
func (w *watcher) dropEvent(namespace string) {
	w.source.drop(namespace, w.stream.sent)
	if w.stream.sent.excludes {
		w.source.chooser.NoteEvent(namespace)
		w.stream.wasted++
	}
}

// couldExcludeMore reports whether the watch is worth re-opening, after an
// event that it should have excluded. That event is a recent version to resume from.
func (w *watcher) couldExcludeMore() bool {
	s := w.stream
	if s.wasted*eventSize <= s.sent.excluded.Size || time.Now().Before(s.settled) || !w.reopens.TryAccept() {
		return false
	}
	s.wasted = 0
	return w.source.watchScope(s.ranges).excluded.Selector != s.sent.excluded.Selector
}
