// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package memory follows the limit at which the process would be killed, and says
// how much of it is left for the sharded caches.
//
// GOMEMLIMIT is no such limit, since a process works on above it. The marks here are
// as high as a stock controller can go, so that nothing waits which that would serve.
package memory

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// These are thousandths of the limit. The benchmark AsFullAsStock tests the last two.
const (
	// softMark is where the collector begins to work harder. It is the usual advice for GOMEMLIMIT.
	softMark = 900
	// readMark is how much the process may need for a read to go on, and keepMark for synced rows to be kept.
	readMark = 955
	keepMark = 970
)

// beside is the program's own data, which the runtime does not count.
const beside = 4 << 20

// Limit is the lower of the container's memory limit and one that was given. A nil Limit is none.
type Limit struct {
	given int64
	bytes atomic.Int64
	// chosen is the soft limit that the program or GOMEMLIMIT has set, and applied the one that was last set here.
	chosen, applied int64
}

// Follow returns a Limit that follows a resize of the container until ctx is done,
// and has the collector keep the process within it. given may be 0.
func Follow(ctx context.Context, given int64) *Limit {
	l := &Limit{given: given}
	l.refresh()
	// The process is not told of a resize.
	go wait.Until(l.refresh, time.Second, ctx.Done())
	return l
}

func (l *Limit) refresh() {
	limit := cgroupLimit(Root)
	if limit == 0 || l.given > 0 && l.given < limit {
		limit = l.given
	}
	if l.bytes.Swap(limit) == limit {
		return
	}
	if soft := debug.SetMemoryLimit(-1); soft != l.applied {
		l.chosen = soft
	}
	l.applied = math.MaxInt64
	if limit > 0 {
		l.applied = limit / 1000 * softMark
	}
	l.applied = min(l.applied, l.chosen)
	debug.SetMemoryLimit(l.applied)
}

// Bytes returns the limit, or 0 for none.
func (l *Limit) Bytes() int64 {
	if l == nil {
		return 0
	}
	return l.bytes.Load()
}

// MakeRoom is for a read, before each page. It returns how far the process's needs are below the highest mark: at
// least 1, or 0 with no limit. Near the limit it waits for a collection, since a read can outrun the collector.
func (l *Limit) MakeRoom() (free int64) {
	limit := l.Bytes()
	if limit == 0 {
		return 0
	}
	if readUsage().taken > at(readMark, limit) {
		runtime.GC()
	}
	return max(at(keepMark, limit)-readUsage().needed, 1)
}

func at(mark, limit int64) int64 {
	return limit/1000*mark - beside
}
