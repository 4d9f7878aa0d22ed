// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
)

// Informer is a sharded informer and its source.
type Informer struct {
	*shardcache.Informer
	Source Source
	// BeforeWrite, if it is set, is called for each request that writes to the resource, whoever makes it.
	BeforeWrite atomic.Pointer[func(*http.Request, readers.Scope)]

	typ  Type
	kind ownership.Kind
}

// Name returns the resource as kubectl spells it.
func (i *Informer) Name() string {
	return i.Source.Resource.GroupResource().String()
}

// Place says where one of its objects is cached.
func (r *Replica) Place(i *Informer, obj metav1.Object) hashrange.Place {
	return r.Placement.place(i.kind, obj)
}

// NewInformer returns a sharded informer for s, and adds it to the engine.
func (r *Replica) NewInformer(s Source, resync time.Duration) *Informer {
	kind := r.Placement.Divide(s.Object)
	i := &Informer{Source: s, typ: TypeOf(s.Object), kind: kind}
	name := i.Name()
	cfg := shardcache.Config{
		Name: name, Key: r.Key, Fixed: r.Fixed, Resync: resync, Log: r.Log, FixedOption: r.Words.FixedRanges,
		List: s.list, Watch: s.watch, EndlessWatches: r.Server.Config == nil, Pages: &r.Server.pages, ClusterScoped: !s.Namespaced, Optional: s.Optional, IndexScope: s.IndexScope,
		Changed: r.Engine.Refresh, Starts: r.Server.learn, Stops: func() { r.forget(i) },
		// To name a type for the owner key or the UID key is to declare that its Lists are of the share.
		Readers: r.Readers, ShareLists: r.ShareLists.Has(s.Object) || r.Named.Has(s.Object),
		Borrows:    func(scope readers.Scope, outside bool) { r.notices.borrows(name, scope, outside) },
		Unanswered: func(lookup string) string { return r.notices.unanswered(name, lookup) },
	}
	r.Server.narrow(&cfg, s)
	if r.ReadThrough.Has(s.Object) {
		// Where keys are not checked, all that keeps a controller from another shard's key is that it cannot get the key's object.
		cfg.ReadThrough = func() bool { return r.Readers.Enabled() || r.Key == hashrange.Namespace && !r.ReadsOwnKey() }
	}
	switch r.Key {
	case hashrange.UID:
		cfg.Inspect = func(obj metav1.Object) { r.notices.checkOwner(name, obj, *r.Placement.kinds.Load()) }
	case hashrange.Owner:
		cfg.Place = func(obj metav1.Object) hashrange.Place { return r.Placement.place(kind, obj) }
	}
	// In fixed mode a controller need have no Gate, so nothing would hold back
	// the keys beside an object that is left out. Its read fails, as under stock.
	if r.Leased && s.Example != nil {
		cfg.Lenient = s.lenient(r.Server.OwnConfig())
	}
	if r.Leased && r.Key == hashrange.Namespace {
		cfg.Home = r.Namespace
	}
	i.Informer = shardcache.New(cfg)
	r.Engine.AddCache(i.Informer)
	r.Informers.add(i)
	return i
}

// forget is for an informer that has stopped. At the process's end, that must not let keys in which were waiting for it.
func (r *Replica) forget(stopped *Informer) {
	if r.life.Err() != nil {
		return
	}
	// Among fake clients the test may be over, and then its logger panics.
	if r.Server.Config != nil {
		r.Log.Info("A sharded informer was stopped, and no key waits for it any more", "resource", stopped.Name())
	}
	r.Engine.RemoveCache(stopped.Informer)
	r.Informers.remove(stopped)
}

// WrapWhole returns a stock informer whose handlers run as readers. A Get of theirs then borrows only for this replica's objects.
func (r *Replica) WrapWhole(stock cache.SharedIndexInformer) *readers.Informer {
	return r.Readers.Wrap(stock, readers.Source{Place: r.placeOf})
}
