// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
)

// This file is how the feed takes in what comes of the requests that it has planned.

// await forwards events and pages until there is cause to plan again.
func (f *feed) await(ctx context.Context, supportChanged <-chan struct{}) {
	w := f.watcher
	events, opened, overdue := w.channels()
	for {
		select {
		case event, open := <-events:
			if !open || event.Type == watch.Error {
				f.watchEnded(ctx, event)
			} else if !f.forward(ctx, event) {
				continue
			}
		case d := <-f.reads.deliveries:
			f.deliver(ctx, d)
			if !d.end && d.since == "" {
				continue
			}
		case version := <-f.proof.asked:
			f.takeVersion(version)
		case asked := <-f.flushes.asked:
			f.flushes.pending = append(f.flushes.pending, asked)
		case o := <-opened:
			f.judge(ctx, w.opened(ctx, o))
		case <-overdue:
			f.judge(ctx, w.overdue(ctx))
		case <-w.retry.due:
			w.retry.due = nil
		case <-f.reads.shareRetry.due:
			f.reads.shareRetry.due = nil
		case <-f.reads.loanRetry.due:
			f.reads.loanRetry.due = nil
		case <-w.join:
		case <-f.progress.changed:
		case <-supportChanged:
		case <-ctx.Done():
		}
		return
	}
}

// forward takes in an event, and reports whether there is cause to plan again.
func (f *feed) forward(ctx context.Context, event watch.Event) (replan bool) {
	w, cfg := f.watcher, f.sink.cfg
	if raw, lenient := event.Object.(*unstructured.Unstructured); lenient && cfg.Lenient != nil {
		event.Object = cfg.Lenient.decode(raw)
	}
	obj, ok := event.Object.(metav1.Object)
	if !ok {
		return false
	}
	w.heard(obj)
	version, asked := obj.GetResourceVersion(), true
	switch {
	case event.Type == watch.Bookmark:
		f.sink.outlet.send(ctx, event)
	case !w.position.seen(cfg.Key.Hash(obj), version):
		asked = f.keeper.event(ctx, event, obj)
		f.sink.publishLeftOut(ctx)
	}
	w.position.advance(version)
	recovered := f.caughtUp()
	if event.Type == watch.Bookmark && w.stream.target == nextBookmark {
		w.close()
		return true
	}
	if !asked {
		w.dropEvent(obj.GetNamespace())
		if w.couldExcludeMore() {
			w.close()
			return true
		}
	}
	return recovered || f.proof.holds(&w.position) || f.floor.isReached(&w.position) || f.flushes.isReached(&w.position)
}

// deliver takes in a page of a read, or its end.
func (f *feed) deliver(ctx context.Context, d delivery) {
	defer f.sink.publishLeftOut(ctx)
	r := d.read
	switch {
	case !f.reads.accept(d) || ctx.Err() != nil:
	case d.err != nil:
		f.readFailed(ctx, d)
	case r.scope.Name != "":
		f.keeper.named(ctx, d)
	case !d.end:
		f.presence.served()
		if d.since != "" && !older(d.since, r.after) {
			f.keeper.begin(r, d.since)
		}
		f.keeper.page(ctx, r, d.page)
	case older(d.version, r.after):
		f.judge(ctx, f.watcher.failed(ctx, fmt.Errorf("listing %s: %w: from %s to %s", f.sink.cfg.Name, errRewound, r.after, d.version)))
	case r.borrowed:
		// Readers need not wait for the watch, which goes on from this version whenever it opens.
		f.keeper.end(ctx, r, d.version)
		if f.sink.barrier(ctx) {
			f.sink.views.complete(r.ranges)
			f.sink.cfg.Changed()
		}
	default:
		if d.charts {
			f.watcher.chart.read(r.generation, d.version)
		}
		if f.keeper.end(ctx, r, d.version) {
			f.watcher.close()
		}
		f.unannounced = f.unannounced.Union(r.ranges)
		f.floor.raise(f.progress.heldOf(r.ranges), d.version)
	}
}

func (f *feed) readFailed(ctx context.Context, d delivery) {
	if d.read.scope.Name != "" {
		f.keeper.named(ctx, d)
	}
	// The server may not serve lists at an exact version. A scan needs none.
	if d.read.route != nil {
		f.watcher.chart.scanned = ""
	}
	f.loans.fail(d.read, d.err)
	f.presence.failed(d.err)
	f.sink.views.wake()
	if !d.read.borrowed {
		f.progress.setFailure(d.err, f.watcher.countFailure())
		f.sink.cfg.Changed()
	}
	// The Reflector reports the failures of its own list.
	if f.sink.outlet.first == nil {
		f.reporter.report(ctx, d.err)
	}
}

func (f *feed) takeVersion(version string) {
	if version == "" {
		f.proof.abandon(f.progress)
		return
	}
	f.proof.version = version
	f.floor.raise(f.proof.ranges, version)
}

func (f *feed) watchEnded(ctx context.Context, last watch.Event) {
	target, from := f.watcher.stream.target, f.watcher.stream.from
	v := f.watcher.ended(ctx, last)
	if v.healthy && from == f.watcher.position.resume {
		f.flushes.settleFor(target, from)
	}
	// It has not reached its target, so the server may send no bookmarks.
	if target != "" && target == f.proof.version {
		f.proof.abandon(f.progress)
	}
	f.floor.silent = f.floor.silent || v.healthy && target == f.floor.version && target != ""
	f.judge(ctx, v)
}

func (f *feed) judge(ctx context.Context, v verdict) {
	if v.healthy {
		f.caughtUp()
	}
	if v.relist {
		f.reads.narrow(nil)
		f.unannounced = nil
		f.floor.version = ""
	}
	if v.err == nil || ctx.Err() != nil {
		return
	}
	f.presence.failed(v.err)
	f.progress.setFailure(v.err, f.watcher.countFailure())
	f.sink.cfg.Changed()
	if !v.routine {
		f.reporter.report(ctx, v.err)
	}
}
