// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// Input is something that has happened: one of the types below.
type Input interface{ input() }

type (
	// Tick says that time has passed, or that the Replica has news.
	Tick struct{}
	// Leave asks the replica to hand its rows over. It is done at the latest six seconds after the drain limit.
	Leave struct{}
	// Stop ends the Machine with no handover.
	Stop struct{}
	// Counted answers Output.Census. It has no points if the count failed.
	Counted struct{ Points balance.Points }
	// Flushed answers the Output.Flush with that number.
	Flushed struct{ Number int }
	// Reply answers a Request, with a list's Leases or the one that was written.
	Reply struct {
		Request Request
		Leases  []coordinationv1.Lease
		Lease   *coordinationv1.Lease
		Err     error
	}
)

func (Tick) input()    {}
func (Leave) input()   {}
func (Stop) input()    {}
func (Counted) input() {}
func (Flushed) input() {}
func (Reply) input()   {}

// Output is what to do after a step. Assignment, Flush, Selector and Wake replace those of the last one.
type Output struct {
	// Assignment must be in effect before any request is made, and before the next step.
	Assignment Assignment
	// Flush is the one that is to be under way, if any.
	Flush Flush
	// Selector is that of the Leases to watch, for Machine.Observe.
	Selector string
	// Wake is when the next Tick is due, which may be at once.
	Wake time.Time

	Requests []Request
	// Cancel has the ranges whose reconciles are to be cancelled, with ErrDrainLimit.
	Cancel hashrange.Set
	// Gained are new rows, and Inherited is the work that their last owner had there.
	Gained    hashrange.Set
	Inherited balance.Points
	// Census asks for a count of all the cluster's objects.
	Census bool

	// Done is set in the last Output. Err is then set for a fault in the set-up, and says how to mend that.
	Done bool
	Err  error
}

// Assignment is what the protocol allows a replica.
type Assignment struct {
	// Cache are the ranges to cache. One that is new to it must be read afresh, or
	// if it was in Warm, be proved to be as new as the server is by then.
	Cache hashrange.Set
	// Warm are ranges to cache that another replica may be admitting.
	Warm hashrange.Set
	// Expected is the part of Warm whose owner is about to give it.
	Expected hashrange.Set
	// Urgent are keys to reconcile first when their range is gained.
	Urgent table.KeyDigests
	// Admit is the part of Cache whose keys may be admitted, once it is synced.
	Admit hashrange.Set
	// Staying are rows that have left Admit, and perhaps Cache, for a drain that gives them to nobody else.
	Staying hashrange.Set
	// NamespaceKeys are the controllers whose keys have the hashes of the namespaces that they name.
	NamespaceKeys []string
	// Until is when admission ends, and running reconciles are cancelled.
	Until time.Time
	// Lapse is why, if the cause is not the bucket Lease.
	Lapse error
	// Cause is why reconciles are cancelled in ranges that have left Cache.
	Cause error
}

// Caches reports whether hash is in Cache or in Warm.
func (a *Assignment) Caches(hash uint64) bool {
	return a.Cache.Has(hash) || a.Warm.Has(hash)
}

// SameRanges reports whether two assignments differ at most in their times and causes.
func (a *Assignment) SameRanges(b Assignment) bool {
	return a.Cache.Equal(b.Cache) && a.Warm.Equal(b.Warm) && a.Admit.Equal(b.Admit) && a.Staying.Equal(b.Staying) &&
		slices.Equal(a.NamespaceKeys, b.NamespaceKeys)
}

// Flush asks the replica to act on every deletion so far in Ranges. The Number of none is 0.
type Flush struct {
	Number int
	Ranges hashrange.Set
}

// Verb is what a Request does.
type Verb string

// The verbs. A list is consistent. An update and a deletion succeed only at the Lease's UID and version.
const (
	List   Verb = "list"
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Request is for the Leases of the component's namespace. It must get one Reply, and wait for no other request.
type Request struct {
	Verb Verb
	// Lease is the one to write, and Selector the labels of those to list.
	Lease    *coordinationv1.Lease
	Selector string

	// what describes it, for messages.
	what  string
	began time.Time
	// replied takes in the Reply.
	replied func(Reply)
}
