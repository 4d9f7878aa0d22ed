// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package readers

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
)

// Scope is a part of one resource: all of it, one namespace, or one name.
type Scope struct {
	All             bool
	Namespace, Name string
}

// Key returns the name of a Scope that has one.
func (s Scope) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

func (s Scope) String() string {
	switch {
	case s.All:
		return "all namespaces"
	case s.Name != "" && s.Namespace != "":
		return s.Key().String()
	case s.Name != "":
		return s.Name
	case s.Namespace != "":
		return "the namespace " + s.Namespace
	}
	return "the cluster's scope"
}

// Lender is a cache.
type Lender interface {
	// Lend has the cache hold scope until the Loan is returned. It does not block.
	Lend(Scope) Loan
}

// Loan is one reader's hold on a scope.
type Loan interface {
	// Return ends it. Set linger if another read is likely, so that the cache keeps the scope a while.
	Return(linger bool)
}

type want struct {
	lender Lender
	scope  Scope
}

type holding struct {
	want
	loan Loan
	// used is set if it was read since begin.
	used bool
}

// holdings are the loans of one reader. Lenders are called with the lock held.
type holdings struct {
	// recent are loans of namespaces that are in use. They spare most Gets the lock.
	recent [4]atomic.Pointer[holding]

	mu     sync.Mutex
	all    map[want]*holding
	closed bool
	// turn is the next place in recent.
	turn int
}

// find returns the loan of w, or nil, and notes that it is in use.
func (h *holdings) find(w want) Loan {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.use(h.all[w])
}

func (h *holdings) use(held *holding) Loan {
	if held == nil {
		return nil
	}
	held.used = true
	if held.scope.Name == "" && !h.isRecent(held) {
		h.recent[h.turn%len(h.recent)].Store(held)
		h.turn++
	}
	return held.loan
}

func (h *holdings) isRecent(held *holding) bool {
	for i := range h.recent {
		if h.recent[i].Load() == held {
			return true
		}
	}
	return false
}

func (h *holdings) forgetRecent() {
	for i := range h.recent {
		h.recent[i].Store(nil)
	}
	h.turn = 0
}

// borrow is find, but takes out a loan if there is none. It returns nil once the holdings are closed.
func (h *holdings) borrow(w want) Loan {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all[w] == nil && !h.closed {
		if h.all == nil {
			h.all = map[want]*holding{}
		}
		h.all[w] = &holding{want: w, loan: w.lender.Lend(w.scope)}
	}
	return h.use(h.all[w])
}

// begin takes every loan for unused.
func (h *holdings) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgetRecent()
	for _, held := range h.all {
		held.used = false
	}
}

// trim returns the loans that were not used since begin.
func (h *holdings) trim() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w, held := range h.all {
		if !held.used {
			held.loan.Return(true)
			delete(h.all, w)
		}
	}
}

func (h *holdings) empty() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.all) == 0
}

// close returns every loan.
func (h *holdings) close(linger bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgetRecent()
	for _, held := range h.all {
		held.loan.Return(linger)
	}
	h.all = nil
	h.closed = true
}
