// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/knshard/knshard/internal/pure/filtering"
)

// reporter tells the world outside of errors, and of changes in how requests are narrowed.
type reporter struct {
	source *source
	// onError is the adopter's watch error handler, or nil.
	onError  func(context.Context, error)
	warnings *rate.Sometimes
	// supported and mode are the probe's answer and the source's, as they were last seen.
	supported bool
	mode      filtering.Mode
}

func newReporter(s *source) reporter {
	return reporter{source: s, warnings: &rate.Sometimes{Interval: time.Minute}, supported: true}
}

func (r *reporter) report(ctx context.Context, err error) {
	if r.onError != nil {
		r.onError(ctx, err)
	}
	r.warnings.Do(func() { r.source.cfg.Log.Warn("A sharded informer cannot read; retrying", "error", err) })
}

// followMode notes how requests are to be narrowed, and returns the probe's signal of a change.
func (r *reporter) followMode() (supportChanged <-chan struct{}) {
	supported, supportChanged := r.source.filters()
	if supported != r.supported {
		r.supported = supported
		r.source.limits.forgetShard()
	}
	if mode := r.source.mode(); mode != r.mode {
		r.mode = mode
		r.source.wantNames()
		r.source.cfg.Changed()
	}
	return supportChanged
}
