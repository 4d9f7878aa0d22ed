// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Below both of these, a second read is quicker than a bookmark, and costs little. The size is
// that of the whole cache, since the server goes through all of the resource for any part of it.
const (
	quickRead = 250 * time.Millisecond
	tinyRead  = 256 << 10
)

// proof makes ranges synced that were read while they were only warm.
//
// Their last owner has written since, and the watch may not have brought that
// yet. So the feed asks for the server's version, with a consistent list that
// begins once they are held. An event or a bookmark at or past that version is
// the proof. The watch is re-opened as a short one, to get a bookmark in about a
// second. If anything else happens, the ranges are read again.
type proof struct {
	// ranges are empty while there is nothing to prove.
	ranges hashrange.Set
	// asked delivers the server's version once, or "" if there is none to be had.
	asked   chan string
	version string
}

// ask begins the proof of ranges.
func (p *proof) ask(ctx context.Context, ranges hashrange.Set, w *watcher) {
	asked, newest := make(chan string, 1), w.position.newest()
	*p = proof{ranges: ranges, asked: asked}
	w.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, watchPatience)
		defer cancel()
		// A version that has gone backwards would pass for one that was reached.
		version, err := w.source.version(ctx, metav1.NamespaceDefault)
		if err != nil || !reached(version, newest) {
			version = ""
		}
		asked <- version
	})
}

func (p *proof) holds(at *position) bool {
	return p.version != "" && reached(at.resume, p.version)
}

// abandon has a read take the proof's place.
func (p *proof) abandon(progress *progress) {
	if !p.ranges.Empty() {
		progress.readAgain(p.ranges)
	}
	*p = proof{}
}

// planProof ends a proof that is complete, and begins one that is called for.
func (f *feed) planProof(ctx context.Context) {
	w := f.watcher
	switch {
	case w.behind():
		f.proof.abandon(f.progress)
	case f.proof.holds(&w.position) && f.flush(ctx):
		f.progress.proven(f.proof.ranges)
		f.proof = proof{}
		f.sink.cfg.Changed()
	}
	if !f.proof.ranges.Empty() {
		return
	}
	switch ranges := f.progress.beginProof(w.position.ranges.Minus(w.position.partial)); {
	case ranges.Empty():
	case !f.worthProving() || w.behind():
		f.progress.readAgain(ranges)
	default:
		f.proof.ask(ctx, ranges, w)
	}
}

func (f *feed) worthProving() bool {
	return f.reads.costly || f.sink.ledger.bytes.Load() >= tinyRead
}

// expectation returns the watch's target while a proof is about to be called for. The server puts a watch
// down for a bookmark within a second, and then sends that on a timer of its own. This gets the first wait over with.
func (f *feed) expectation() string {
	if ranges := f.progress.expected.Load(); ranges != nil && !ranges.Empty() && f.worthProving() {
		return nextBookmark
	}
	return ""
}
