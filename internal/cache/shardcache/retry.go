// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// backoff starts lower than a Reflector's, because keys may be waiting, and
// settles where that one does: at 30 to 60 seconds.
var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.6, Jitter: 1, Cap: 30 * time.Second, Steps: math.MaxInt32}

// retry is a wait before the next attempt.
type retry struct {
	delay wait.DelayFunc
	// due is nil unless the wait is on.
	due <-chan time.Time
}

// start begins the wait, unless it is on already.
func (r *retry) start() {
	if r.delay == nil {
		r.delay = backoff.DelayFunc()
	}
	if r.due == nil {
		r.due = time.After(r.delay())
	}
}

func (r *retry) reset() {
	*r = retry{}
}
