// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// loans are what readers have borrowed from one informer. The feed caches and
// watches each scope until nobody holds it, and it has lingered.
type loans struct {
	changed wake.Signal
	linger  func() time.Duration
	// hurry has the feed cut the back-off of their reads short.
	hurry atomic.Bool

	mu  sync.Mutex
	all map[readers.Scope]*loan
	// ranges are those of all the loans, unless outdated is set. names counts the loans of one name.
	ranges   hashrange.Set
	outdated bool
	names    int
	// touched are the names whose loans have begun or ended since the feed last asked.
	touched sets.Set[types.NamespacedName]
	// expiring is set while a call of expire is due.
	expiring bool
}

type loan struct {
	scope   readers.Scope
	holders int
	// returned is when its last holder left.
	returned time.Time
	// failure is the error of the latest read for it that failed.
	failure atomic.Pointer[error]
}

// hold is one reader's part in a loan.
type hold struct {
	*loan
	loans *loans
	// served is the last view that was found to have the scope, for this reader.
	served atomic.Pointer[view]
}

func newLoans(changed wake.Signal, linger func() time.Duration) *loans {
	return &loans{changed: changed, linger: linger, all: map[readers.Scope]*loan{}, touched: sets.New[types.NamespacedName]()}
}

// rangesOf returns the ranges that a scope is. A name is none.
func rangesOf(scope readers.Scope) hashrange.Set {
	switch {
	case scope.All:
		return hashrange.All()
	case scope.Name == "":
		return hashrange.Only(scope.Namespace)
	}
	return nil
}

// Lend implements readers.Lender.
func (ls *loans) Lend(scope readers.Scope) readers.Loan {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.all[scope]
	if l == nil {
		l = &loan{scope: scope}
		ls.all[scope] = l
		ls.note(scope, 1)
	}
	l.holders++
	return &hold{loan: l, loans: ls}
}

// Return implements readers.Loan.
func (h *hold) Return(linger bool) {
	ls := h.loans
	ls.mu.Lock()
	defer ls.mu.Unlock()
	h.holders--
	switch {
	case h.holders > 0:
	case linger:
		h.returned = time.Now()
		ls.expireLater()
	default:
		ls.end(h.loan)
	}
}

func (ls *loans) end(l *loan) {
	delete(ls.all, l.scope)
	ls.note(l.scope, -1)
}

// note takes in that a loan has begun or ended.
func (ls *loans) note(scope readers.Scope, change int) {
	if scope.Name == "" {
		ls.outdated = true
	} else {
		ls.names += change
		ls.touched.Insert(scope.Key())
	}
	ls.changed.Raise()
}

// expireLater ends loans in batches, since each costs a pass over the ledger and a new watch.
func (ls *loans) expireLater() {
	if !ls.expiring {
		ls.expiring = true
		time.AfterFunc(ls.linger(), func() {
			ls.mu.Lock()
			defer ls.mu.Unlock()
			ls.expiring = false
			ls.expire(ls.linger())
		})
	}
}

func (ls *loans) expire(linger time.Duration) {
	for _, l := range ls.all {
		switch {
		case l.holders > 0:
		case time.Since(l.returned) >= linger:
			ls.end(l)
		default:
			ls.expireLater()
		}
	}
}

// endLingering is for when the share shrinks, so that what it gives up is freed at once.
func (ls *loans) endLingering() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.expire(0)
}

// with calls decide while no loan can begin. What decide drops from the view is
// then either borrowed in time to be kept, or seen to be missing by its reader.
func (ls *loans) with(decide func(ranges hashrange.Set, names bool)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.outdated {
		var all []hashrange.Range
		for scope := range ls.all {
			all = append(all, rangesOf(scope)...)
		}
		ls.ranges = hashrange.NewSet(all...)
		ls.outdated = false
	}
	decide(ls.ranges, ls.names > 0)
}

func (ls *loans) hasName(key types.NamespacedName) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.names > 0 && ls.all[readers.Scope{Namespace: key.Namespace, Name: key.Name}] != nil
}

// takeTouched hands over the names whose loans have begun or ended.
func (ls *loans) takeTouched() sets.Set[types.NamespacedName] {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.touched) == 0 {
		return nil
	}
	touched := ls.touched
	ls.touched = sets.New[types.NamespacedName]()
	return touched
}

// namespacesIn returns the borrowed namespaces whose hashes are in ranges.
func (ls *loans) namespacesIn(ranges hashrange.Set) (namespaces []string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for scope := range ls.all {
		if scope.Namespace != "" && scope.Name == "" && ranges.Has(hashrange.Hash(scope.Namespace)) {
			namespaces = append(namespaces, scope.Namespace)
		}
	}
	return namespaces
}

// fail tells the loans that a read was for why it failed.
func (ls *loans) fail(r *read, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for scope, l := range ls.all {
		// Any read of ranges may be the one that fills the directory.
		if r.scope == scope || r.scope.Name == "" && (scope.Name != "" || rangesOf(scope).Overlaps(r.ranges)) {
			l.failure.Store(&err)
		}
	}
}
