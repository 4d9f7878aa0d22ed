// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/knshard/knshard/internal/pure/hashrange"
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

// nextBookmark is the target of a watch that is to last until its one bookmark. No other would get one sooner.
const nextBookmark = "next"

// onTime reports whether a watch lasted as long as it asked to. The server's clock may be faster.
func onTime(lasted, length time.Duration) bool {
	return lasted >= length*4/5
}

// watcher keeps one watch open from its position. follow.go has what the end of one means.
type watcher struct {
	source  *source
	running *sync.WaitGroup

	position position
	chart    chart
	stream   *stream
	lag      lag
	retry    retry
	// join fires when the stream may give way to one that has the waiting ranges too.
	join <-chan time.Time
	// lenientUntil is when to go back to typed watches.
	lenientUntil time.Time
	// reopens limits how often a watch is cut short to exclude more.
	reopens flowcontrol.PassiveRateLimiter
}

// stream is one watch request. It opens in a goroutine of its own, so that a
// request which hangs holds up no eviction.
type stream struct {
	ranges hashrange.Set
	sent   scope
	length time.Duration
	began  time.Time
	// generation is that of the Names before its exclusions were chosen.
	generation int
	// overdue fires if it has not opened, or has not ended, when it should have.
	overdue *time.Timer
	cancel  context.CancelFunc

	// opened delivers once, and events is nil until then.
	opened chan opening
	events <-chan watch.Event
	// heard is set by its first event.
	heard bool
	// from is the version that it was opened at, and target the one that it is to reach, if any.
	from, target string
	// yields is when it may be cut short for ranges that wait. Until then it has the time to be of use.
	yields time.Time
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

// plan has the right watch open. If target is set, that is one which soon shows
// whether it has reached that version. awaited says that keys wait for it to open.
func (w *watcher) plan(ctx context.Context, target string, awaited bool) {
	w.join = nil
	if s := w.stream; s != nil && (w.isOutdated(s) || target != "" && s.target != target && s.target != nextBookmark) {
		w.close()
	}
	// A short watch is left to end, or a run of loans could keep it from proving anything.
	if s := w.stream; s != nil && len(w.position.waiting) > 0 && target == "" && !w.behind() {
		if wait := time.Until(s.yields); wait > 0 {
			w.join = time.After(wait)
		} else {
			w.close()
		}
	}
	if w.stream != nil {
		// A watch with no selector serves any ranges.
		w.stream.ranges = w.position.ranges
		return
	}
	w.position.joinWaiting()
	if !w.position.ranges.Empty() && w.retry.due == nil {
		w.open(ctx, target, awaited)
	}
}

// channels returns those of the stream. Each is nil while nothing can come of it.
func (w *watcher) channels() (events <-chan watch.Event, opened <-chan opening, overdue <-chan time.Time) {
	switch s := w.stream; {
	case s == nil:
		return nil, nil, nil
	case s.events == nil:
		return nil, s.opened, s.overdue.C
	default:
		return s.events, nil, s.overdue.C
	}
}

func (w *watcher) isOutdated(s *stream) bool {
	watched := w.position.ranges
	return watched.Empty() || s.sent.method != w.source.method(watched) || s.sent.excludes && !s.ranges.Equal(watched)
}

func (w *watcher) isFollowing() bool {
	return w.stream != nil && w.stream.events != nil && !w.behind()
}

func (w *watcher) open(ctx context.Context, target string, awaited bool) {
	// The server keeps back a bookmark that is no newer than a watch's start, and then sends no other.
	if target == nextBookmark {
		w.position.stepBack()
	}
	w.position.previous = ""
	generation := w.source.generation()
	s := &stream{
		ranges: w.position.ranges, sent: w.source.watchScope(w.position.ranges), generation: generation, from: w.position.resume, target: target,
		length: wait.Jitter(longWatch, 0.25).Truncate(time.Second),
		began:  time.Now(), yields: time.Now().Add(watchPatience), opened: make(chan opening, 1),
	}
	behind := w.behind()
	if behind || target != "" {
		s.length = shortWatch
	}
	// Some proxies hold the headers back until the first event. That is no fault
	// while the cache is known to be current, and no key waits for this watch.
	if awaited || s.length == shortWatch {
		s.overdue = time.NewTimer(watchPatience)
	} else {
		s.overdue = time.NewTimer(s.length + watchPatience)
	}
	ctx, s.cancel = context.WithCancel(ctx)
	w.stream = s
	if w.source.charts(s.sent) {
		w.chart.watch(generation, s.from)
	}

	request := s.sent.request(metav1.ListOptions{ResourceVersion: w.position.resume})
	newest := w.position.newest()
	lenient := s.began.Before(w.lenientUntil)
	w.running.Go(func() {
		if behind {
			if err := w.source.checkVersion(ctx, newest); err != nil {
				s.opened <- opening{err: err}
				return
			}
		}
		asked := time.Now()
		opened, err := w.source.watch(ctx, request, s.length, lenient)
		switch {
		case err != nil && plainRefusal(err) && w.source.blame(ctx, watching, s.sent, err):
			s.opened <- opening{refused: true}
			return
		case err != nil:
			s.opened <- opening{err: err}
			return
		}
		defer opened.Stop()
		s.opened <- opening{events: opened.ResultChan(), asked: asked}
		<-ctx.Done()
	})
}

// heard takes in an event that is no error.
func (w *watcher) heard(obj metav1.Object) {
	if _, undecodable := obj.(*placeholder); undecodable {
		w.lenientUntil = time.Now().Add(lenientPeriod)
	}
	if w.source.charts(w.stream.sent) {
		if namespace := obj.GetNamespace(); namespace != "" {
			w.source.cfg.Names.Note(namespace)
		}
		w.chart.advance(w.stream.generation, obj.GetResourceVersion())
	}
	if !w.stream.heard {
		w.stream.heard = true
		w.source.acquit(watching)
	}
}

func (w *watcher) close() {
	if s := w.stream; s != nil {
		s.cancel()
		s.overdue.Stop()
		w.stream = nil
	}
}
