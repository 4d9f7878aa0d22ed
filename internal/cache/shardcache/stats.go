// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

// Stats counts what an Informer has and has done.
type Stats struct {
	Objects     int64 // cached now for the share's sake
	Dropped     int64 // received from outside the ranges that were wanted
	NotHeld     int64 // lookups outside the share that got no answer
	Undecodable int64 // left out of the cache now
	ReadThrough int64 // lookups that were put to the server
	FailedGets  int64 // attempts to answer a Get outside the share that failed
	FailedLists int64 // the same for a List, which then went on waiting
}

// Plus returns the sums.
func (s Stats) Plus(t Stats) Stats {
	return Stats{
		s.Objects + t.Objects, s.Dropped + t.Dropped, s.NotHeld + t.NotHeld, s.Undecodable + t.Undecodable,
		s.ReadThrough + t.ReadThrough, s.FailedGets + t.FailedGets, s.FailedLists + t.FailedLists,
	}
}

// Stats returns the current counts.
func (i *Informer) Stats() Stats {
	l := i.lookups
	return Stats{
		Objects: int64(l.ledger.size() - l.ledger.borrowedLoad().Objects), Undecodable: int64(len(l.views.Load().undecodable.Keys)),
		Dropped: i.feed.reads.source.dropped.Load(), NotHeld: l.notHeld.Load(), ReadThrough: l.remote.lookups.Load(),
		FailedGets: l.remote.failures.gets.Load(), FailedLists: l.remote.failures.lists.Load(),
	}
}
