// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"time"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/wake"
)

const (
	// leastBudget holds a dozen names. A server that refuses fewer takes none.
	leastBudget = 400
	// A limit is raised after firstRest, and after twice as long each time that
	// this proves wrong. A refusal can cost a connection, with all its watches.
	firstRest, longestRest = 10 * time.Minute, 24 * time.Hour
)

// limits say which of an informer's selectors are worth sending, after the
// server or a proxy has refused or ignored some. They are per informer because
// an aggregated API answers for one resource alone.
type limits struct {
	cfg *Config
	// changed is raised when a limit is lowered.
	changed wake.Signal

	mu sync.Mutex
	// shard rests while no shard selector is sent.
	shard rest
	// exclusions rests while size, the most for a field selector, is not raised.
	exclusions rest
	size       int
}

// rest is the time for which a limit stands.
type rest struct {
	until  time.Time
	length time.Duration
	// raised is set once the limit has been, until it is lowered again.
	raised bool
}

// begin reports whether this is the first rest.
func (r *rest) begin() (first bool) {
	first = r.length == 0
	if first || r.raised {
		r.length = min(max(2*r.length, firstRest), longestRest)
	}
	r.until = time.Now().Add(r.length)
	r.raised = false
	return first
}

func (r *rest) over() bool {
	return !time.Now().Before(r.until)
}

func (l *limits) allowsShard() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shard.raised = l.shard.over()
	return l.shard.raised
}

// forgetShard is for when the probe has found another kind of server.
func (l *limits) forgetShard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shard = rest{}
}

// budget returns the most bytes of a URL to spend on exclusions.
func (l *limits) budget() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := &l.exclusions; l.size < exclusion.MaxSize && r.over() {
		l.size = min(2*l.size, exclusion.MaxSize)
		if l.size == 0 {
			l.size = exclusion.CommonSize
		}
		r.until = time.Now().Add(r.length)
		r.raised = true
	}
	return l.size
}

// refused lowers the limit below what was sent.
func (l *limits) refused(sent scope, err error) {
	l.lower(sent, "The API server or a proxy refuses a selector; going on with a smaller one, or none", err, func() int {
		switch size := sent.excluded.Size; {
		case size > exclusion.CommonSize && l.size == exclusion.MaxSize:
			return exclusion.CommonSize
		case size > exclusion.CommonSize:
			return max(min(l.size/2, size-1), exclusion.CommonSize)
		case size/2 >= leastBudget:
			return size / 2
		default:
			return 0
		}
	})
}

// ignored stops selectors of the kind that was sent.
func (l *limits) ignored(sent scope) {
	l.lower(sent, "The API server or a proxy ignores a selector; going on without it", nil, func() int { return 0 })
}

// lower calls smaller under the lock, for the new budget. It logs only once for
// each kind of selector; the metrics say what is sent now.
func (l *limits) lower(sent scope, message string, err error, smaller func() int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind, r := "shardSelector", &l.shard
	switch {
	case sent.shard != "" && l.shard.over():
	case sent.shard == "" && sent.excluded.Size <= l.size:
		kind = "fieldSelector"
		r = &l.exclusions
		l.size = smaller()
	default:
		return // It was sent before the limit was last lowered.
	}
	if r.begin() {
		l.cfg.Log.Warn(message, "resource", l.cfg.Name, "selector", kind, "bytes", len(sent.shard)+sent.excluded.Size, "error", err)
	}
	l.changed.Raise()
}
