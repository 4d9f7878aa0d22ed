// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// This file decides what the end of a watch means.
//
// A watch that ends on time is re-opened, and nothing more. Any other end puts
// the feed behind. It then checks that the server's version has not gone
// backwards, and opens short watches until one brings an event or ends on time.
// If a few in a row do neither, or the server reports an error in the stream,
// everything is read again.

// maxFruitless is how many watches in a row may bring nothing before a fresh
// read. One failure is no cause to send a large list to a struggling server.
const maxFruitless = 3

// lag is the feed's account of not following the server.
type lag struct {
	since time.Time
	// failures counts the watches and reads that have failed since then, and
	// fruitless the watches since the last fresh read.
	failures, fruitless int
}

func (f *feed) behind() bool {
	return !f.lag.since.IsZero()
}

func (f *feed) fallBehind() {
	if !f.behind() {
		f.lag.since = time.Now()
	}
}

func (f *feed) caughtUp() {
	if f.behind() {
		f.lag = lag{}
		f.progress.setFailure(nil, time.Time{})
		f.cfg.Changed()
	}
}

func (f *feed) streamOpened(ctx context.Context, o opening) {
	switch {
	case o.refused:
		f.closeStream()
		return
	case o.err != nil:
		f.watchFailed(ctx, o.err)
		return
	}
	s := f.stream
	s.events, s.began, s.settled = o.events, o.asked, settled(o.asked)
	f.announce(ctx)
	if s.overdue.Stop(); !f.cfg.EndlessWatches {
		s.overdue.Reset(s.length + watchPatience)
	}
}

// announce makes the ranges that were read synced, once their watch is open. It
// waits for eviction hooks, or one could forget the state of a key that is back.
func (f *feed) announce(ctx context.Context) {
	if f.unannounced.Empty() || f.stream == nil || f.stream.events == nil || !f.hooks.idle() {
		return
	}
	f.version = f.position.resume
	if f.barrier(ctx) {
		f.progress.filled(f.unannounced)
		f.unannounced = nil
		f.cfg.Changed()
	}
}

// streamEnded is given the error event, or none if the stream was closed.
func (f *feed) streamEnded(ctx context.Context, last watch.Event) {
	s := f.stream
	if s.proof != nil && s.proof == f.proof {
		f.abandonProof() // The server sends no bookmarks.
	}
	switch lasted := time.Since(s.began); {
	case last.Type == watch.Error:
		// The same event would end every watch from this version.
		f.lag.fruitless = maxFruitless
		err := apierrors.FromObject(last.Object)
		if apierrors.IsInternalError(err) { // as client-go reports an event that it cannot decode
			f.lenientUntil = time.Now().Add(lenientPeriod)
		}
		f.watchFailed(ctx, fmt.Errorf("watching %s: %w", f.cfg.Name, err))
	case onTime(lasted, s.length):
		f.source.acquit(watching)
		f.closeStream()
		f.caughtUp()
		f.watchRetry.reset()
	case s.heard && lasted >= time.Second:
		f.closeStream()
		f.fallBehind()
		f.watchRetry.reset()
	default:
		f.watchFailed(ctx, fmt.Errorf("watching %s: %w", f.cfg.Name, io.ErrUnexpectedEOF))
	}
}

func (f *feed) streamOverdue(ctx context.Context) {
	f.watchFailed(ctx, fmt.Errorf("watching %s: the request hung, and was given up after %v", f.cfg.Name, time.Since(f.stream.began).Round(time.Second)))
}

// expired reports whether the server lacks the version that a request named.
func expired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (f *feed) watchFailed(ctx context.Context, err error) {
	if s := f.stream; !s.heard {
		f.running.Go(func() { f.source.blame(ctx, watching, s.sent, err) })
	}
	f.closeStream()
	f.fallBehind()
	f.watchRetry.start()
	// The next server may not be the same kind as the last.
	f.source.doubt()
	f.lag.fruitless++
	if expired(err) || errors.Is(err, errRewound) || f.lag.fruitless >= maxFruitless {
		f.relist()
	}
	// Like a Reflector, it keeps quiet about what is routine, until that repeats.
	f.fail(ctx, err, f.lag.failures == 0 && (expired(err) || errors.Is(err, io.ErrUnexpectedEOF)))
}

// relist forgets the position, so that every wanted range is read again. The
// cache keeps its objects meanwhile.
func (f *feed) relist() {
	f.position, f.unannounced, f.lag.fruitless = position{}, nil, 0
	if f.read != nil {
		f.read.ranges = nil
	}
}

func (f *feed) fail(ctx context.Context, err error, routine bool) {
	if ctx.Err() != nil {
		return
	}
	var failingSince time.Time
	if f.behind() {
		if f.lag.failures++; f.lag.failures > 1 {
			failingSince = f.lag.since
		}
	}
	f.progress.setFailure(err, failingSince)
	f.cfg.Changed()
	if routine {
		return
	}
	if f.onError != nil {
		f.onError(ctx, err)
	}
	if now := time.Now(); now.Sub(f.lastWarning) > time.Minute {
		f.lastWarning = now
		f.cfg.Log().Warnw("A sharded informer cannot read; retrying", zap.Error(err))
	}
}

// backoff starts lower than a Reflector's, because keys may be waiting, and
// settles where that one does: at 30 to 60 seconds.
var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.6, Jitter: 1, Cap: 30 * time.Second, Steps: math.MaxInt32}

// retry is a wait before the next attempt.
type retry struct {
	delay wait.DelayFunc
	// due is nil unless the wait is on.
	due <-chan time.Time
}

func (r *retry) start() {
	if r.delay == nil {
		r.delay = backoff.DelayFunc()
	}
	r.due = time.After(r.delay())
}

func (r *retry) reset() {
	*r = retry{}
}
