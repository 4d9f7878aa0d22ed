// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// mark says why a request is owed a reconcile.
type mark struct {
	// unwatched is set if no other replica would come to it, gained if it has come up
	// only because its range was, and deleted if its object has been.
	unwatched, gained, deleted bool
}

type debt struct {
	mark
	// first and last are the turns at which it was asked for, since a reconcile last began that has ended well.
	first, last uint64
}

// ledger has the requests that are owed a reconcile. A work queue does not show its items.
type ledger[Request comparable] struct {
	mu    sync.Mutex
	turn  uint64
	debts map[Request]debt
	// returned are between the end of their reconcile and the queue's Done.
	returned sets.Set[Request]
	// hurried are those that a flush has enqueued, and that have not come up since.
	hurried sets.Set[Request]
	// newer and older are the last requests that were for other replicas, and that the cache would not bring up again.
	newer, older sets.Set[Request]
}

func newLedger[Request comparable]() *ledger[Request] {
	return &ledger[Request]{debts: map[Request]debt{}, returned: sets.New[Request](), hurried: sets.New[Request](), newer: sets.New[Request]()}
}

func (l *ledger[Request]) note(r Request, m mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turn++
	d := l.debts[r]
	l.debts[r] = debt{mark{d.unwatched || m.unwatched, m.gained, d.deleted || m.deleted}, cmp.Or(d.first, l.turn), l.turn}
}

// begin returns what a reconcile is about to pay.
func (l *ledger[Request]) begin(r Request) debt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.debts[r]
}

// end leaves a debt after a failure only for a deletion. Otherwise any key that keeps failing would hold up every move.
func (l *ledger[Request]) end(r Request, paid debt, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returned.Insert(r)
	switch d, owed := l.debts[r]; {
	case !owed, !settled && d.deleted:
	case d.last == paid.last:
		l.remove(r)
	default:
		d.first = d.last
		l.debts[r] = d
	}
}

func (l *ledger[Request]) remove(r Request) {
	delete(l.debts, r)
	if len(l.debts) == 0 {
		l.debts = map[Request]debt{} // A map keeps the size of a whole share.
	}
}

func (l *ledger[Request]) hasReturned(r Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.returned.Has(r)
}

func (l *ledger[Request]) done(r Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returned.Delete(r)
}

// turnAway returns the mark that r had. The debt stays if the engine will ask for r again.
func (l *ledger[Request]) turnAway(r Request, stays bool) mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	d, owed := l.debts[r]
	was := d.mark
	if owed && stays {
		d.unwatched = false
		l.debts[r] = d
	} else {
		l.remove(r)
	}
	return was
}

// keep drops the other debts, but for those that may be in the queue, to be passed on from there.
func (l *ledger[Request]) keep(ours func(Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.debts, func(r Request, d debt) bool { return !d.unwatched && !ours(r) })
}

// owed returns the turn at which each request that matches was last asked for.
func (l *ledger[Request]) owed(match func(Request) bool) map[Request]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	turns := map[Request]uint64{}
	for r, d := range l.debts {
		if match(r) {
			turns[r] = d.last
		}
	}
	return turns
}

// hurry has other requests make way for these, until end is called. A queue may know no priorities.
func (l *ledger[Request]) hurry(turns map[Request]uint64) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := slices.Collect(maps.Keys(turns))
	l.hurried.Insert(requests...)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hurried.Delete(requests...)
	}
}

// makesWay must be asked of each request that comes up.
func (l *ledger[Request]) makesWay(r Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hurried.Has(r) {
		l.hurried.Delete(r)
		return false
	}
	return len(l.hurried) > 0
}

func (l *ledger[Request]) isPaid(turns map[Request]uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r, turn := range turns {
		if d, owed := l.debts[r]; owed && d.first <= turn {
			return false
		}
	}
	return true
}

// maxRemembered is half of the most that are. An older request waits for its next cause, as all do after a stock failover.
const maxRemembered = 5000

// remember is for a request whose key may come to this replica before another has reconciled it.
func (l *ledger[Request]) remember(r Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.newer) == maxRemembered {
		l.older = l.newer
		l.newer = sets.New[Request]()
	}
	l.newer.Insert(r)
}

func (l *ledger[Request]) remembered() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newer.Union(l.older).UnsortedList()
}
