// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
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

// Client is a typed client for one resource, in one namespace or in all.
type Client struct {
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Source is what one informer reads.
type Source struct {
	// Object stands for the type.
	Object runtime.Object
	// Example is an empty object like those that the clients decode. It is nil if they can decode any.
	Example    runtime.Object
	Resource   schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Optional and IndexScope are shardcache.Config's.
	Optional   bool
	IndexScope func(index, value string) readers.Scope
	// Namespace and LabelSelector are the factory's. Either may be empty.
	Namespace, LabelSelector string

	// Client returns the client for a namespace, or for all if that is empty.
	Client func(namespace string) Client
	// LookupClient is the same with a rate limit of its own, for what readers wait for.
	LookupClient func(namespace string) Client
	// Options returns a request's options after the factory's tweak.
	Options func(shardcache.Request) metav1.ListOptions
}

// namespace returns the one whose path a request takes.
func (s Source) namespace(r shardcache.Request) string {
	if !s.Namespaced {
		return ""
	}
	return cmp.Or(s.Namespace, r.Namespace)
}

func (s Source) options(r shardcache.Request) metav1.ListOptions {
	// A factory that is tied to one namespace has nothing in any other.
	if s.Namespaced && r.Namespace != "" && s.namespace(r) != r.Namespace {
		r.Options.FieldSelector = "metadata.namespace=" + r.Namespace
	}
	return s.Options(r)
}

func (s Source) list(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
	if r.Lookup {
		return s.LookupClient(s.namespace(r)).List(ctx, s.options(r))
	}
	return s.Client(s.namespace(r)).List(ctx, s.options(r))
}

func (s Source) watch(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
	return s.Client(s.namespace(r)).Watch(ctx, s.options(r))
}

func (s Source) lenient(cfg *rest.Config) *shardcache.Lenient {
	client := dynamic.NewForConfigOrDie(cfg).Resource(s.Resource)
	return &shardcache.Lenient{
		Example: s.Example,
		List: func(ctx context.Context, r shardcache.Request) (*unstructured.UnstructuredList, error) {
			return client.Namespace(s.namespace(r)).List(ctx, s.options(r))
		},
		Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
			return client.Namespace(s.namespace(r)).Watch(ctx, s.options(r))
		},
	}
}
