// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// This file decides what the end of a watch means.
//
// A watch that ends on time is re-opened, and nothing more. Any other end puts
// the watcher behind. It then checks that the server's version has not gone
// backwards, and opens short watches until one brings an event or ends on time.
// If a few in a row do neither, or the server reports an error in the stream,
// everything is read again.

// maxFruitless is how many watches in a row may bring nothing before a fresh
// read. One failure is no cause to send a large list to a struggling server.
const maxFruitless = 3

// lag is the watcher's account of not following the server.
type lag struct {
	since time.Time
	// failures counts the watches and reads that have failed since then, and
	// fruitless the watches since the last fresh read.
	failures, fruitless int
}

// verdict is what a watch's opening or end means for the cache.
type verdict struct {
	// healthy is set if it has proved that the cache follows the server.
	healthy bool
	err     error
	// routine is set if a Reflector would keep quiet about err, and relist if the position is of no more use.
	routine, relist bool
}

func (w *watcher) behind() bool {
	return !w.lag.since.IsZero()
}

func (w *watcher) fallBehind() {
	if !w.behind() {
		w.lag.since = time.Now()
	}
}

// countFailure returns Status.FailingSince.
func (w *watcher) countFailure() time.Time {
	if !w.behind() {
		return time.Time{}
	}
	w.lag.failures++
	if w.lag.failures == 1 {
		return time.Time{}
	}
	return w.lag.since
}

func (w *watcher) opened(ctx context.Context, o opening) verdict {
	switch {
	case o.refused:
		w.close()
		return verdict{}
	case o.err != nil:
		return w.failed(ctx, o.err)
	}
	s := w.stream
	s.events = o.events
	s.began = o.asked
	s.settled = settled(o.asked)
	s.yields = time.Now().Add(max(time.Since(o.asked), leastUptime))
	s.overdue.Stop()
	if !w.source.cfg.EndlessWatches {
		s.overdue.Reset(s.length + watchPatience)
	}
	return verdict{}
}

// ended is given the error event, or none if the stream was closed.
func (w *watcher) ended(ctx context.Context, last watch.Event) verdict {
	s, name := w.stream, w.source.cfg.Name
	switch lasted := time.Since(s.began); {
	case last.Type == watch.Error:
		err := apierrors.FromObject(last.Object)
		if apierrors.IsInternalError(err) { // as client-go reports an event that it cannot decode
			w.lenientUntil = time.Now().Add(lenientPeriod)
		}
		// The same event would end every watch from this version.
		return w.restart(w.failed(ctx, fmt.Errorf("watching %s: %w", name, err)))
	case onTime(lasted, s.length):
		w.source.acquit(watching)
		w.close()
		w.retry.reset()
		w.lag.fruitless = 0
		return verdict{healthy: true}
	case s.heard && lasted >= time.Second:
		w.close()
		w.fallBehind()
		w.retry.reset()
		return verdict{}
	default:
		return w.failed(ctx, fmt.Errorf("watching %s: %w", name, io.ErrUnexpectedEOF))
	}
}

func (w *watcher) overdue(ctx context.Context) verdict {
	return w.failed(ctx, fmt.Errorf("watching %s: the request hung, and was given up after %v", w.source.cfg.Name, time.Since(w.stream.began).Round(time.Second)))
}

// expired reports whether the server lacks the version that a request named.
func expired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (w *watcher) failed(ctx context.Context, err error) verdict {
	if s := w.stream; s != nil && !s.heard {
		w.running.Go(func() { w.source.blame(ctx, watching, s.sent, err) })
	}
	// With no bookmarks, a quiet watch can lose its place during every long read. One request cannot take so long.
	if expired(err) && w.behind() && !w.position.partial.Empty() {
		w.source.unpaged.Store(true)
	}
	w.close()
	w.fallBehind()
	w.retry.start()
	// The next server may not be the same kind as the last.
	w.source.doubt()
	w.lag.fruitless++
	v := verdict{err: err, routine: w.lag.failures == 0 && (expired(err) || errors.Is(err, io.ErrUnexpectedEOF))}
	// On a server that fails some requests, a long read would be begun again for ever.
	exhausted := w.lag.fruitless >= maxFruitless && w.position.partial.Empty()
	if expired(err) || errors.Is(err, errRewound) || exhausted {
		return w.restart(v)
	}
	return v
}

// restart has every range read again. The cache keeps its objects meanwhile.
func (w *watcher) restart(v verdict) verdict {
	w.position = position{}
	w.chart = chart{}
	w.lag.fruitless = 0
	v.relist = true
	return v
}
