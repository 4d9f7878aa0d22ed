// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/hashrange"
)

// This file makes ranges synced that were read while they were only warm.
//
// Their last owner has written since, and the watch may not have brought that
// yet. So the feed asks for the server's version, with a consistent list that
// begins once they are held. An event or a bookmark at or past that version is
// the proof. The watch is re-opened as a short one, to get a bookmark in about a
// second. If anything else happens, the ranges are read again.

// quickRead is the time below which a second read is quicker than a bookmark, and costs little.
const quickRead = 250 * time.Millisecond

type proof struct {
	ranges hashrange.Set
	// asked delivers the server's version once, or "" if there is none to be had.
	asked   chan string
	version string
}

// planProof ends a proof that is complete, and begins one that is called for.
func (f *feed) planProof(ctx context.Context) {
	if p := f.proof; p != nil && f.behind() {
		f.abandonProof()
	} else if f.proven() {
		if f.version = f.position.resume; f.barrier(ctx) {
			f.progress.proven(p.ranges)
			f.cfg.Changed()
		}
		f.proof = nil
	}
	if f.proof != nil {
		return
	}
	ranges := f.progress.beginProof(f.position.ranges)
	if ranges.Empty() {
		return
	}
	p, newest := &proof{ranges: ranges, asked: make(chan string, 1)}, f.position.newest()
	if f.proof = p; f.readTime < quickRead || f.behind() {
		f.abandonProof()
		return
	}
	f.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, watchPatience)
		defer cancel()
		// A version that has gone backwards would pass for one that was reached.
		version, err := f.source.version(ctx, metav1.NamespaceDefault)
		if err != nil || !reached(version, newest) {
			version = ""
		}
		p.asked <- version
	})
}

func (f *feed) takeVersion(version string) {
	if f.proof.version = version; version == "" {
		f.abandonProof()
	} else if !f.proven() {
		f.closeStream()
	}
}

// proving reports whether a proof waits for the watch.
func (f *feed) proving() bool {
	return f.proof != nil && f.proof.version != ""
}

func (f *feed) proven() bool {
	return f.proving() && reached(f.position.resume, f.proof.version)
}

func (f *feed) abandonProof() {
	if p := f.proof; p != nil {
		f.proof = nil
		f.progress.readAgain(p.ranges)
	}
}
