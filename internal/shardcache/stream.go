// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/hashrange"
)

const (
	// longWatch is the usual length of a watch, before a quarter of jitter. That
	// keeps it under the minute after which many load balancers cut an idle connection.
	longWatch = 44 * time.Second
	// shortWatch is for a quick proof. The server sends a bookmark two seconds
	// before the end, and the end flushes a proxy that holds the response back.
	shortWatch = 3 * time.Second
	// watchPatience is how late a watch may open or end before it counts as hung.
	watchPatience = 15 * time.Second
)

// onTime reports whether a watch lasted as long as it asked to. The server's clock may be faster.
func onTime(lasted, length time.Duration) bool {
	return lasted >= length*4/5
}

// stream is one watch request. It opens in a goroutine of its own, so that a
// request which hangs holds up no eviction.
type stream struct {
	ranges hashrange.Set
	sent   scope
	length time.Duration
	began  time.Time
	// overdue fires if it has not opened, or has not ended, when it should have.
	overdue *time.Timer
	cancel  context.CancelFunc

	// opened delivers once, and events is nil until then.
	opened chan opening
	events <-chan watch.Event
	// heard is set by its first event.
	heard bool
	// proof is the one that it was opened for, if any.
	proof *proof
	// wasted counts the events that were dropped since its exclusions were last
	// reviewed, and settled is when they first may be.
	wasted  int
	settled time.Time
}

type opening struct {
	events <-chan watch.Event
	// asked is when the watch itself was requested.
	asked time.Time
	err   error
	// refused is set in place of err if the selector was, and has been mended.
	refused bool
}

// openStream watches from the feed's position.
func (f *feed) openStream(ctx context.Context) {
	s := &stream{ranges: f.position.ranges, sent: f.source.scope(watching, f.position.ranges), began: time.Now(), opened: make(chan opening, 1)}
	behind, resume, newest := f.behind(), f.position.resume, f.position.newest()
	if f.proving() {
		s.proof = f.proof
	}
	if s.length = wait.Jitter(longWatch, 0.25).Truncate(time.Second); behind || s.proof != nil {
		s.length = shortWatch
	}
	// Some proxies hold the headers back until the first event. That is no fault
	// while the cache is known to be current, and no key waits for this watch.
	if behind || s.proof != nil || !f.unannounced.Empty() {
		s.overdue = time.NewTimer(watchPatience)
	} else {
		s.overdue = time.NewTimer(s.length + watchPatience)
	}
	ctx, s.cancel = context.WithCancel(ctx)
	f.stream = s

	request, lenient := s.sent.request(metav1.ListOptions{ResourceVersion: resume}), s.began.Before(f.lenientUntil)
	f.running.Go(func() {
		if behind {
			if err := f.source.checkVersion(ctx, newest); err != nil {
				s.opened <- opening{err: err}
				return
			}
		}
		asked := time.Now()
		w, err := f.source.watch(ctx, request, s.length, lenient)
		switch {
		case err != nil && plainRefusal(err) && f.source.blame(ctx, watching, s.sent, err):
			s.opened <- opening{refused: true}
			return
		case err != nil:
			s.opened <- opening{err: err}
			return
		}
		defer w.Stop()
		s.opened <- opening{events: w.ResultChan(), asked: asked}
		<-ctx.Done()
	})
}

func (f *feed) closeStream() {
	if s := f.stream; s != nil {
		s.cancel()
		s.overdue.Stop()
		f.stream = nil
	}
}
