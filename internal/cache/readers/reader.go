// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Role is what kind of code a Reader is. Profiles show it in the label "knshard".
type Role int

// The roles.
const (
	// Reconcile is that of a key which is admitted.
	Reconcile Role = iota
	// Observation is a reconcile that runs on every replica.
	Observation
	// Request is a call of a webhook. Nothing depends on it once it has returned.
	Request
	// Promotion looks for the keys that were gained.
	Promotion
	// Event is a handler's call for an object that is this replica's. Its Gets may decide whether a key is enqueued.
	Event
	// Bystander is a handler's call for any other object.
	Bystander
	// Unmanaged is a controller that a reconcile started. Its keys are not known.
	Unmanaged
	// Background is all other code.
	Background
)

func (r Role) String() string {
	return [...]string{"reconcile", "observation", "request", "promotion", "event", "bystander", "unmanaged", "background"}[r]
}

// Subject is what a reconcile or a handler is called for.
type Subject struct {
	Key types.NamespacedName
	// Variant tells apart the runs that a controller has for one Key.
	Variant string
	Place   hashrange.Place
	// Primary are the caches that may have the key's own object.
	Primary []Lender
	// Everywhere is set if every replica is to act on it. Its own namespace is then like any other.
	Everywhere bool
	// Lead, if set, reports whether the run may do a leader's part for a key. A handover then waits for the run.
	Lead func(key types.NamespacedName, hash uint64) bool
}

// Reader is one run of some code. Its methods may be called from any goroutine.
type Reader struct {
	Role Role
	Subject
	// Leads is set under Registry.Lead.
	Leads bool

	registry *Registry
	holdings *holdings
	label    label
	// failure is the first read that went wrong.
	failure atomic.Pointer[error]
	// refused is set if a Bystander has made a Get for which an Event would have borrowed.
	refused atomic.Bool
	// starter is set once the run has made a controller, and abandoned once it is being unwound.
	starter, abandoned atomic.Bool
	insistent          atomic.Bool
}

// Resident reports whether the replica caches the Subject's own hash for as long as the Reader depends on it.
func (r *Reader) Resident() bool {
	return (r.Role == Reconcile || r.Role == Event) && !r.Everywhere
}

// Reconciles reports whether the Reader has a key, whose admission bounds how old its answers may be.
func (r *Reader) Reconciles() bool {
	return r.Role == Reconcile || r.Role == Observation
}

// Is reports whether key names the Subject itself in a cache.
func (r *Reader) Is(cache Lender, key types.NamespacedName) bool {
	return key == r.Key && slices.Contains(r.Primary, cache)
}

// Passing reports whether the Reader has no use for later changes. It may look at the stack.
func (r *Reader) Passing() bool {
	return r.Role == Request || r.Role == Promotion || r.Role == Background && r.IsWalking()
}

// Walk returns what a List on this goroutine is to see, and on whose behalf.
func (r *Reader) Walk() (*Reader, Sight) {
	switch r.Role {
	case Reconcile, Observation, Request:
		return r, Everything
	case Unmanaged, Background:
		return r, sightOfStack()
	}
	if sight := sightOfStack(); sight != Everything {
		return r, sight
	}
	// A walk has started this goroutine, which may be a loop of its own.
	return r.registry.background, Everything
}

// IsWalking tells a handler's own goroutine from one that it has started. It looks at the stack.
func (r *Reader) IsWalking() bool {
	return sightOfStack() != Everything
}

// Insist has the Gets of a handler's call borrow and wait, whoever's object it is for.
func (r *Reader) Insist() {
	r.insistent.Store(true)
}

// Insists reports whether Insist was called.
func (r *Reader) Insists() bool {
	return r.insistent.Load()
}

// Refuse notes that a Bystander has gone without a loan, so that it is called again if its object is gained.
func (r *Reader) Refuse() {
	r.refused.Store(true)
}

// Find returns the Reader's loan of scope, or nil.
func (r *Reader) Find(cache Lender, scope Scope) Loan {
	return r.holdings.find(want{cache, scope})
}

// Recent returns the loan of the namespace that key is in, if that is among the last few that the Reader used. It is quicker than Find.
func (r *Reader) Recent(cache Lender, key string) Loan {
	for i := range r.holdings.recent {
		held := r.holdings.recent[i].Load()
		if held == nil {
			break
		}
		if isIn(held.scope.Namespace, key) && held.lender == cache {
			return held.loan
		}
	}
	return nil
}

// IsBeside reports whether key is in the namespace of a Subject that is Resident.
func (r *Reader) IsBeside(key string) bool {
	return r.Resident() && isIn(r.Key.Namespace, key)
}

func isIn(namespace, key string) bool {
	n := len(namespace)
	return n > 0 && len(key) > n && key[n] == '/' && key[:n] == namespace
}

// Borrow is Find, but takes out a loan if there is none.
func (r *Reader) Borrow(cache Lender, scope Scope) Loan {
	if loan := r.holdings.borrow(want{cache, scope}); loan != nil {
		return loan
	}
	// The run has ended, and left this goroutine behind.
	return r.registry.background.Borrow(cache, scope)
}

// Fail records that a read went wrong, so that the run is repeated whatever it makes of that.
func (r *Reader) Fail(err error) {
	if r.label != nil {
		r.failure.CompareAndSwap(nil, &err)
	}
}

// Abandon is for a List that can never be answered, because its informer has
// stopped. It does not return. A run is unwound and fails with err, so that the
// process can exit. Any other goroutine has nothing to be unwound to.
func (r *Reader) Abandon(err error) {
	if r.label == nil || !insideRun() {
		select {}
	}
	r.Fail(err)
	r.abandoned.Store(true)
	panic(err)
}
