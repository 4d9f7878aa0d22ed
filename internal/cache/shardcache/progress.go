// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Status says how far an Informer can be relied on.
type Status struct {
	// Name is the Config's.
	Name string
	// Active is set from the end of the first list, except while the server lacks the
	// resource and until the cache has caught up after that. No key need wait for one that is not.
	Active bool
	// Synced is the part of the held ranges that is in the cache, and is at least
	// as new there as the server was at some time after Hold was given it.
	Synced hashrange.Set
	// Warm is the part of the warm ranges that is in the cache.
	Warm hashrange.Set
	// Bytes estimates the memory that the cache takes, with what is borrowed.
	Bytes int64
	// Borrowed is what is cached beyond the share.
	Borrowed table.Borrowed
	// FailingSince is when the cache stopped following the server, if an attempt
	// to catch up has failed since. Otherwise it is zero.
	FailingSince time.Time
	// Err says why the cache is failing, or why a held range is not synced.
	Err error
	// Obstacle says what a range that is not synced waits for, in case there is no Err.
	Obstacle string
	// Undecodable are the objects that exist, and are missing from the cache or out of
	// date in it, because their Go type cannot hold them or the transform fails for them.
	Undecodable Undecodable
	// Filtering is how other ranges are kept out.
	Filtering filtering.Mode
}

// progress is what passes between the feed and other goroutines: the ranges
// that it is to read, and how far it has come.
type progress struct {
	// changed tells the feed to plan again; hurry, also to cut its back-off short.
	changed wake.Signal
	hurry   atomic.Bool
	// impatient is set by a lookup that waits for ranges which lag.
	impatient atomic.Bool
	// expected has the ranges of the last Expect.
	expected atomic.Pointer[hashrange.Set]

	mu           sync.Mutex
	held, warm   hashrange.Set
	unread       hashrange.Set // held or warm, and no read has begun since
	read         hashrange.Set // held or warm, and read since
	doubted      hashrange.Set // held, but their read began before that
	unasked      hashrange.Set // doubted, and no proof has begun since
	failingSince time.Time
	err          error
	obstacle     string
	// listed is set when the first list ends, and unserved from a NotFound until all is synced again.
	listed, unserved bool
}

// hold leaves it to its caller to raise changed.
func (p *progress) hold(held, warm hashrange.Set) (changed, lost bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	warm = warm.Minus(held)
	if held.Equal(p.held) && warm.Equal(p.warm) {
		return false, false
	}
	all, won := held.Union(warm), held.Minus(p.held)
	lost = !all.Covers(p.held.Union(p.warm))
	p.unread = p.unread.Intersect(all).Union(all.Minus(p.held).Minus(p.warm))
	p.read = p.read.Intersect(all)
	early := won.Minus(p.unread)
	p.doubted = p.doubted.Intersect(held).Union(early)
	p.unasked = p.unasked.Intersect(held).Union(early)
	if !won.Empty() || !p.warm.Covers(warm) {
		p.hurry.Store(true)
	}
	p.held = held
	p.warm = warm
	p.forgetError()
	p.noteRecovery()
	return true, lost
}

// beginProof hands over those of ranges that are waiting for a proof.
func (p *progress) beginProof(ranges hashrange.Set) hashrange.Set {
	p.mu.Lock()
	defer p.mu.Unlock()
	ranges = ranges.Intersect(p.unasked)
	p.unasked = p.unasked.Minus(ranges)
	return ranges
}

// proven ends a proof. Ranges that were lost and won again meanwhile need another.
func (p *progress) proven(ranges hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubted = p.doubted.Minus(ranges.Minus(p.unasked))
	p.noteRecovery()
}

// readAgain has a read take the place of a proof.
func (p *progress) readAgain(ranges hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ranges = ranges.Intersect(p.doubted)
	p.unread = p.unread.Union(ranges)
	p.read = p.read.Minus(ranges)
	p.doubted = p.doubted.Minus(ranges)
	p.unasked = p.unasked.Minus(ranges)
	p.changed.Raise()
}

func (p *progress) forgetError() {
	if p.failingSince.IsZero() {
		p.err = nil
	}
}

func (p *progress) status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Status{
		Synced: p.read.Intersect(p.held).Minus(p.doubted), Warm: p.read.Intersect(p.warm),
		Active: p.listed && !p.unserved, FailingSince: p.failingSince,
		Obstacle: cmp.Or(p.obstacle, "the informer has not taken in what was read, so a transform or an index function may be blocked"),
	}
	if !s.Synced.Equal(p.held) || !s.Warm.Equal(p.warm) || !p.failingSince.IsZero() {
		s.Err = p.err
	}
	return s
}

// wanted returns the ranges that are held or warm. If a read is about to begin it also
// hands over the ranges that are waiting for one.
func (p *progress) wanted(beginRead bool) (wanted, unread hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if beginRead {
		unread = p.unread
		p.unread = nil
	}
	return p.held.Union(p.warm), unread
}

// heldOf returns the part of ranges that is held.
func (p *progress) heldOf(ranges hashrange.Set) hashrange.Set {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held.Intersect(ranges)
}

// areWarm reports whether all of ranges are.
func (p *progress) areWarm(ranges hashrange.Set) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.warm.Covers(ranges)
}

// filled records that ranges are in the cache and watched.
func (p *progress) filled(ranges hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read = p.read.Union(ranges.Intersect(p.held.Union(p.warm)).Minus(p.unread))
	p.forgetError()
	p.noteRecovery()
}

// endFirst ends the first list, unless ranges have been gained or won since their reads began.
func (p *progress) endFirst() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unread = p.unread.Union(p.doubted)
	p.doubted = nil
	p.unasked = nil
	if !p.unread.Empty() {
		return false
	}
	p.read = p.held.Union(p.warm)
	p.listed = true
	p.unserved = false
	return true
}

// setServed takes effect at once if it is false, and otherwise when all is synced.
func (p *progress) setServed(served bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if served {
		p.noteRecovery()
	} else {
		p.unserved = true
	}
}

func (p *progress) noteRecovery() {
	if p.err == nil && p.read.Minus(p.doubted).Covers(p.held) {
		p.unserved = false
	}
}

func (p *progress) setObstacle(obstacle string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.obstacle = obstacle
}

// setFailure records the latest error, and Status.FailingSince.
func (p *progress) setFailure(err error, since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
	p.failingSince = since
	p.noteRecovery()
}
