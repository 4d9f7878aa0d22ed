// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

const (
	// getPatience is how long a Get waits for a server that sends nothing. A lister takes no context.
	getPatience = 10 * time.Second
	// namePoll is how often a Get looks for a borrowed name. An event may bring that, and changes no view.
	namePoll = 5 * time.Millisecond
)

var errStopped = errors.New("the informer has stopped")

// borrower takes out readers' loans, and waits until the cache has them.
type borrower struct {
	cfg      *Config
	loans    *loans
	views    *views
	ledger   *ledger
	progress *progress
	source   *source
	stopped  <-chan struct{}
	failures *failures
}

// failures count the reads that the server did not answer.
type failures struct {
	gets, lists atomic.Int64
}

func covers(ranges hashrange.Set, scope readers.Scope) bool {
	if scope.All {
		return len(ranges) == 1 && ranges[0] == hashrange.All()[0]
	}
	return ranges.Has(hashrange.Hash(scope.Namespace))
}

func touches(ranges hashrange.Set, scope readers.Scope) bool {
	return !ranges.Empty() && (scope.All || covers(ranges, scope))
}

// lags reports whether the cache may be older in scope than r's admission.
func (b *borrower) lags(v *view, r *readers.Reader, scope readers.Scope) bool {
	return touches(v.lagging, scope) && r.Reconciles() && v.gained.Has(r.Place.Hash)
}

// has reports whether v has the answer for r, now.
func (b *borrower) has(v *view, r *readers.Reader, scope readers.Scope) bool {
	if r.Resident() && !scope.All && scope.Namespace == r.Key.Namespace {
		return covers(v.complete, scope)
	}
	return covers(v.complete, scope) && !b.lags(v, r, scope)
}

// decodes reports whether a List of scope would leave nothing out.
func (b *borrower) decodes(v *view, scope readers.Scope) bool {
	return !touches(v.undecodable.Hashes, scope)
}

// serves is has, where r will also hear of later changes with no further loan. Every Get asks it first.
func (b *borrower) serves(v *view, r *readers.Reader, scope readers.Scope) bool {
	if !scope.All && scope.Namespace == r.Key.Namespace && r.Resident() {
		return v.complete.Has(r.Place.Hash) && b.cfg.Key == hashrange.Namespace
	}
	if h, ok := r.Find(b.loans, scope).(*hold); ok {
		if h.served.Load() == v {
			return true
		}
		if !b.has(v, r, scope) {
			return false
		}
		h.served.Store(v)
		return true
	}
	return b.has(v, r, scope) && (v.whole > 0 || covers(v.always, scope) || covers(v.share, scope) && r.Passing())
}

// forGet returns a view that has scope, or the reason that the server has given.
func (b *borrower) forGet(r *readers.Reader, scope readers.Scope) (*view, error) {
	h := b.borrow(r, scope, !covers(b.views.Load().share, scope))
	return b.await(r, h, func(v *view) bool { return b.has(v, r, scope) })
}

// forList returns a view that has scope, however long that takes. It is nil if a readers.Call has been told why there is none.
func (b *borrower) forList(r *readers.Reader, scope readers.Scope) *view {
	ready := func(v *view) bool { return b.has(v, r, scope) && b.decodes(v, scope) }
	if v := b.views.Load(); b.serves(v, r, scope) && ready(v) {
		return v
	}
	h := b.borrow(r, scope, !covers(b.views.Load().share, scope))
	for {
		v, err := b.attempt(h, ready)
		switch {
		case err == nil:
			return v
		case b.failCall(r, scope, err):
			return nil
		case errors.Is(err, errStopped):
			r.Abandon(b.explain(scope, err))
		}
		b.failures.lists.Add(1)
	}
}

// failCall reports whether the List has a caller that can be given an error.
func (b *borrower) failCall(r *readers.Reader, scope readers.Scope, err error) bool {
	err = b.explain(scope, err)
	if !b.cfg.Readers.CurrentCall().Fail(err) {
		return false
	}
	b.failures.lists.Add(1)
	r.Fail(err)
	return true
}

// forShare returns once a List of the share has what belongs to r's key. That can have been admitted while the informer was not active.
func (b *borrower) forShare(r *readers.Reader) {
	if !b.cfg.ShareLists || !r.Reconciles() || !r.Resident() {
		return
	}
	caller := b.cfg.Readers.CurrentCall().Context()
	for v := b.views.Load(); !v.dormant && !v.complete.Has(r.Place.Hash); v = b.views.Load() {
		select {
		case <-b.stopped:
			if !b.failCall(r, everything, errStopped) {
				r.Abandon(b.explain(everything, errStopped))
			}
			return
		case <-caller.Done():
			b.failCall(r, everything, context.Cause(caller))
			return
		default:
		}
		if wanted, _ := b.progress.wanted(false); !wanted.Has(r.Place.Hash) {
			return // The key has been taken away.
		}
		select {
		case <-v.replaced:
		case <-b.stopped:
		case <-caller.Done():
		}
	}
}

// forName returns once answered has, or with the reason that the server has given.
func (b *borrower) forName(r *readers.Reader, name types.NamespacedName, answered func(*view) bool) error {
	scope := readers.Scope{Namespace: name.Namespace, Name: name.Name}
	h, held := r.Find(b.loans, scope).(*hold)
	if !held {
		v := b.views.Load()
		e, cached := b.ledger.get(name)
		absent := b.cfg.Key == hashrange.Owner && v.directory != nil && !v.directory.has(name)
		inShare := cached && e.In(v.share)
		h = b.borrow(r, scope, !absent && !inShare)
	}
	_, err := b.await(r, h, answered)
	return err
}

// needsNoLoan reports whether r hears of changes to a name as it is, or has no use for them.
func (b *borrower) needsNoLoan(r *readers.Reader, name types.NamespacedName, own bool) bool {
	v := b.views.Load()
	if own || v.whole > 0 {
		return true
	}
	if r.Find(b.loans, readers.Scope{Namespace: name.Namespace, Name: name.Name}) != nil {
		return false
	}
	e, cached := b.ledger.get(name)
	return cached && (r.Resident() && (e.Hash == r.Place.Hash || e.Also == r.Place.Hash) || e.In(v.share) && r.Passing())
}

// vouches reports whether an object that is in the store is watched, and new enough for r.
func (b *borrower) vouches(v *view, r *readers.Reader, name types.NamespacedName) bool {
	e, cached := b.ledger.get(name)
	switch {
	case cached && r.Resident() && (e.Hash == r.Place.Hash || e.Also == r.Place.Hash):
		return true
	case b.lags(v, r, everything):
		return false
	}
	return cached && e.In(v.complete) || v.directory != nil && v.directory.has(name)
}

// isAbsent reports whether an object that the store has just lacked does not exist.
func (b *borrower) isAbsent(v *view, r *readers.Reader, name types.NamespacedName) bool {
	if v.directory == nil {
		return b.has(v, r, everything)
	}
	return !v.directory.isAway(name) && !b.lags(v, r, everything)
}

// borrow tells the adapter of each new loan, unless the type is whole in any case. outside says whether that adds to the cache.
func (b *borrower) borrow(r *readers.Reader, scope readers.Scope, outside bool) *hold {
	if v := b.views.Load(); v.whole == 0 && r.Find(b.loans, scope) == nil {
		// A reconcile whose key has been taken away has the move to blame.
		b.cfg.Borrows(scope, outside && (!r.Resident() || r.Place.In(v.share)))
	}
	return r.Borrow(b.loans, scope).(*hold)
}

// await waits on behalf of a Get. A handler's does not give up, since nothing would call it again.
func (b *borrower) await(r *readers.Reader, h *hold, ready func(*view) bool) (*view, error) {
	if v := b.views.Load(); ready(v) {
		return v, nil
	}
	// The error is to be of an attempt that the server has had, and not of an outage that may be over.
	if h.failure.Load() != nil {
		b.loans.hurry.Store(true)
		b.progress.changed.Raise()
	}
	for {
		v, err := b.attempt(h, ready)
		if err == nil {
			return v, nil
		}
		b.failures.gets.Add(1)
		persists := r.Role == readers.Event || r.Insists()
		if !persists || errors.Is(err, errStopped) || b.cfg.Readers.CurrentCall().Context().Err() != nil {
			err = b.explain(h.scope, err)
			r.Fail(err)
			return nil, err
		}
	}
}

// attempt waits until a view is ready, a read for the loan has failed, or the server has been silent for long.
func (b *borrower) attempt(h *hold, ready func(*view) bool) (*view, error) {
	failure, pages := h.failure.Load(), b.source.pages.Load()
	patience := time.NewTicker(getPatience)
	defer patience.Stop()
	caller := b.cfg.Readers.CurrentCall().Context()
	var poll <-chan time.Time
	if h.scope.Name != "" {
		poll = time.Tick(namePoll)
	}
	for {
		v := b.views.Load()
		if ready(v) || v.dormant {
			return v, nil
		}
		if latest := h.failure.Load(); latest != failure {
			return nil, *latest
		}
		if !v.lagging.Empty() && !b.progress.impatient.Swap(true) {
			b.progress.changed.Raise()
		}
		select {
		case <-v.replaced:
		case <-poll:
		case <-b.stopped:
			return nil, errStopped
		case <-caller.Done():
			return nil, context.Cause(caller)
		case <-patience.C:
			before := pages
			pages = b.source.pages.Load()
			if pages == before {
				return nil, fmt.Errorf("the API server has not answered for %v", getPatience)
			}
		}
	}
}

// explain hides the cause's type: NotFound is said of the resource, and must not pass for the object's absence.
func (b *borrower) explain(scope readers.Scope, err error) error {
	return fmt.Errorf("reading %s outside this replica's share, in %s: %s", b.cfg.Name, scope, err.Error())
}
