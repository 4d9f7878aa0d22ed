// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/cache/paging"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Support says whether the API server honours selectors. See probe.Probe.
type Support interface {
	Tried() <-chan struct{}
	Filters() (bool, <-chan struct{})
	Doubt()
}

// Config describes an Informer.
type Config struct {
	// Name names the resource in logs and errors.
	Name string
	// Key is the shard key.
	Key hashrange.Key
	// Place says where an object is cached. Set it under the owner key alone.
	Place func(metav1.Object) hashrange.Place
	// List and Watch make the requests, with a typed client.
	List  func(context.Context, Request) (runtime.Object, error)
	Watch func(context.Context, Request) (watch.Interface, error)
	// Lenient, if set, lets the cache go on past objects that the typed client
	// cannot decode. Set it only if something holds back the keys that share a
	// hash with one in Status.Undecodable.
	Lenient *Lenient
	// ReadThrough, if set, has the server answer a Get, or a List in one namespace, in
	// place of a loan. It is asked before each such Get, on the caller's goroutine.
	ReadThrough func() (allowed bool)
	// ShareLists makes the share the answer to a List that no namespace narrows. Unless the key is the namespace, that is every List.
	ShareLists bool
	// IndexScope, if set, says what a lookup in an index of the adopter's can find.
	IndexScope func(index, value string) readers.Scope
	// ClusterScoped is set if the objects have no namespace.
	ClusterScoped bool
	// Readers says who is reading. If it is nil, nobody borrows.
	Readers *readers.Registry
	// Resync is the stock informer's resync period.
	Resync time.Duration
	// Pages, if set, bounds the pages of reads.
	Pages *paging.Budget
	// Optional is set if a resource that is no longer served is to hold no key back, whatever is left in the cache.
	Optional bool

	// Fixed are ranges that are always cached.
	Fixed hashrange.Set
	// FixedOption names, for an error, the option that sets them.
	FixedOption string
	// Home, if set, is a namespace that is always cached too.
	Home string

	// EndlessWatches is for fake clients, which ignore a watch's timeout. An open
	// watch is then never taken for hung.
	EndlessWatches bool
	// Support may be nil, and then no shard selector is sent.
	Support Support
	// Names, if set, lets requests exclude other ranges' namespaces where no shard
	// selector works. Set it only for a namespaced type under the namespace key.
	Names *exclusion.Names
	// WantNames, if set, is exclusion.Watcher's Want.
	WantNames func() <-chan struct{}
	Log       *slog.Logger
	// Changed, if set, is called when Status may have a new answer. No lock is held.
	Changed func()
	// Starts and Stops, if set, are each called once, as the Informer does so.
	Starts, Stops func()
	// Inspect, if set, sees each object on its way into the cache. It must not block.
	Inspect func(metav1.Object)
	// Borrows, if set, is told of each reader's new loan, on its goroutine. outside is set if the share does not have the answer.
	Borrows func(scope readers.Scope, outside bool)
	// Unanswered, if set, is told in the same way of a lookup outside the share while nobody may borrow. It says what to do about that.
	Unanswered func(lookup string) (remedy string)
}

func (c *Config) setDefaults() {
	for _, hook := range []*func(){&c.Changed, &c.Starts, &c.Stops} {
		if *hook == nil {
			*hook = func() {}
		}
	}
	if c.Place == nil {
		c.Place = func(obj metav1.Object) hashrange.Place { return hashrange.At(c.Key.Hash(obj)) }
	}
	if c.IndexScope == nil {
		c.IndexScope = func(string, string) readers.Scope { return everything }
	}
	if c.Inspect == nil {
		c.Inspect = func(metav1.Object) {}
	}
	if c.Readers == nil {
		c.Readers = readers.NewRegistry(hashrange.All)
	}
	if c.Borrows == nil {
		c.Borrows = func(readers.Scope, bool) {}
	}
	if c.Unanswered == nil {
		c.Unanswered = func(string) string { return "nobody may borrow" }
	}
}

func (c *Config) always() hashrange.Set {
	if c.Home == "" {
		return c.Fixed
	}
	return c.Fixed.Union(hashrange.Only(c.Home))
}
