// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Flush calls done once the watch has reached the server's version as of the call, and
// every handler has returned from the deletions up to there. It returns at once, and gives
// up when ctx ends. No read can take the watch's place: it would miss an object that came and went.
func (i *Informer) Flush(ctx context.Context, done func()) {
	go func() {
		if i.HasHandlers() && (i.feed.progress.status().Active || i.HasSynced()) {
			events, _ := i.awaitWatch(ctx, &flush{})
			i.awaitHandlers(ctx, events)
		}
		if ctx.Err() == nil {
			done()
		}
	}()
}

// CatchUp returns once all that lookups are answered from reflects version, or else the server's
// as of the call. It returns that version, which is empty if the Informer is not active or ctx has ended.
func (i *Informer) CatchUp(ctx context.Context, version string) string {
	f := &flush{version: version, forReaders: true}
	if _, answered := i.awaitWatch(ctx, f); !answered {
		return ""
	}
	return f.reached
}

// awaitWatch returns how many events the handlers are to be past.
func (i *Informer) awaitWatch(ctx context.Context, f *flush) (events uint64, answered bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-i.stopped:
			cancel()
		case <-ctx.Done():
		}
	}()
	f.abandoned = ctx.Done()
	f.sent = make(chan uint64, 1)
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if f.version != "" || !i.feed.progress.status().Active {
			return true, nil
		}
		ctx, cancel := context.WithTimeout(ctx, watchPatience)
		defer cancel()
		var err error
		f.version, err = i.feed.reads.source.version(ctx, metav1.NamespaceDefault)
		return err == nil, nil
	})
	f.reached = f.version
	select {
	case i.feed.flushes.asked <- f:
	case <-ctx.Done():
	}
	select {
	case events = <-f.sent:
		return events, true
	case <-ctx.Done():
		return 0, false
	}
}

func (i *Informer) awaitHandlers(ctx context.Context, events uint64) {
	for {
		moved := i.feed.sink.outlet.audience.behind(events)
		if moved == nil {
			return
		}
		select {
		case <-moved:
		case <-i.stopped:
			return
		case <-ctx.Done():
			return
		}
	}
}

// flush is a call of Flush or of CatchUp, as the feed sees it.
type flush struct {
	// version is empty if there is none to wait for.
	version string
	// reached is the version that was asked for, which the feed leaves alone.
	reached string
	// forReaders is set if what is borrowed must come as far as the share.
	forReaders bool
	abandoned  <-chan struct{}
	// sent delivers the audience's count, once the handlers' queues have all events up to version.
	sent chan uint64
}

// flushes wait for the watch, oldest first.
type flushes struct {
	asked   chan *flush
	pending []*flush
}

// target returns the version that the watch is to reach soon, if there is one.
func (fs *flushes) target() string {
	if len(fs.pending) == 0 {
		return ""
	}
	return fs.pending[0].version
}

func (fs *flushes) isReached(p *position) bool {
	return len(fs.pending) > 0 && reached(p.resume, fs.target())
}

// settleFor is for a watch that was to reach target, and has ended on time where
// it began. A server that sends no bookmarks has no better way to say that nothing has happened.
func (fs *flushes) settleFor(target, version string) {
	for _, f := range fs.pending {
		if f.version == target {
			f.version = version
		}
	}
}

// planFlushes answers the flushes that the watch has come far enough for.
func (f *feed) planFlushes(ctx context.Context) {
	f.flushes.pending = slices.DeleteFunc(f.flushes.pending, func(asked *flush) bool {
		select {
		case <-asked.abandoned:
			return true
		default:
		}
		owed := f.sink.views.Load().complete
		if asked.forReaders {
			f.sink.awaited = true
		} else {
			owed = owed.Intersect(f.sink.extent.share)
		}
		if asked.version != "" && f.progress.status().Active && !f.watcher.position.followed(asked.version).Covers(owed) {
			return false
		}
		// With the gate InOrderInformers, handlers hear of the barrier, which so stands for every event before it.
		f.flush(ctx)
		asked.sent <- f.sink.outlet.audience.sent.Load()
		return true
	})
}
