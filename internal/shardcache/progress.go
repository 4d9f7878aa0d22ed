// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/knshard/knshard/internal/filtering"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/wake"
)

// Status says how far an Informer can be relied on.
type Status struct {
	// Name is the Config's.
	Name string
	// Started is set once the Informer runs. One that is never run never syncs.
	Started bool
	// Synced is the part of the held ranges that is in the cache, from a read
	// that began after Hold was given it.
	Synced hashrange.Set
	// FailingSince is when the cache stopped following the server, if an attempt
	// to catch up has failed since. Otherwise it is zero.
	FailingSince time.Time
	// Err says why the cache is failing, or why a held range is not synced.
	Err error
	// Undecodable are the objects that exist, and are missing from the cache or
	// out of date in it, because their Go type cannot hold them.
	Undecodable Undecodable
	// Filtering is how other ranges are kept out.
	Filtering filtering.Mode
}

// progress is what passes between the feed and other goroutines: the ranges
// that it is to read, and how far it has come.
type progress struct {
	// always are the ranges that are cached whatever is held.
	always hashrange.Set
	// changed tells the feed to plan again; hurry, also to cut its back-off short.
	changed wake.Signal
	hurry   atomic.Bool
	// complete are the ranges in which a missing object is really absent.
	complete    atomic.Pointer[hashrange.Set]
	undecodable atomic.Pointer[Undecodable]

	mu           sync.Mutex
	held         hashrange.Set
	unread       hashrange.Set // held, and no read has begun since
	synced       hashrange.Set // held, and read since
	lost         hashrange.Set // evicted at lostAt, or just before
	lostAt       time.Time
	failingSince time.Time
	err          error
}

func newProgress(always hashrange.Set) *progress {
	p := &progress{always: always, changed: wake.New()}
	p.complete.Store(&always)
	p.undecodable.Store(&Undecodable{})
	return p
}

func (p *progress) hold(ranges hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ranges.Equal(p.held) {
		return
	}
	gained := ranges.Minus(p.held)
	p.held, p.unread, p.synced = ranges, p.unread.Intersect(ranges).Union(gained), p.synced.Intersect(ranges)
	p.forgetError()
	if !gained.Empty() {
		p.hurry.Store(true)
	}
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
	s := Status{Synced: p.synced, FailingSince: p.failingSince, Undecodable: *p.undecodable.Load()}
	if !p.synced.Equal(p.held) || !p.failingSince.IsZero() {
		s.Err = p.err
	}
	return s
}

// wanted returns the ranges to cache. If a read is about to begin it also
// hands over the ranges that are waiting for one.
func (p *progress) wanted(beginRead bool) (wanted, unread hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if beginRead {
		unread, p.unread = p.unread, nil
	}
	return p.held.Union(p.always), unread
}

// filled records that ranges are in the cache and watched.
func (p *progress) filled(ranges hashrange.Set) {
	p.complete.Store(new(p.complete.Load().Union(ranges)))

	p.mu.Lock()
	defer p.mu.Unlock()
	p.synced = p.synced.Union(ranges.Intersect(p.held).Minus(p.unread))
	p.forgetError()
}

// narrow must precede an eviction.
func (p *progress) narrow(wanted hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lost, p.lostAt = p.justLost().Union(p.complete.Load().Minus(wanted)), time.Now()
	p.complete.Store(new(p.complete.Load().Intersect(wanted)))
}

// handlerLag is how long after an eviction handlers may be at work on earlier events.
const handlerLag = 2 * time.Second

func (p *progress) justLost() hashrange.Set {
	if time.Since(p.lostAt) > handlerLag {
		return nil
	}
	return p.lost
}

// moving returns the ranges in which a lookup may fail with nobody at fault:
// those that are held, and those that were a moment ago.
func (p *progress) moving() (held, justLost hashrange.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held, p.justLost()
}

// setFailure records the latest error, and Status.FailingSince.
func (p *progress) setFailure(err error, since time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err, p.failingSince = err, since
}
