// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/system"

	"github.com/knshard/knshard/internal/cache/census"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/ownership"
	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica/metrics"
)

// Client is a typed client for one resource, in one namespace or in all.
type Client struct {
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Source is what one informer reads.
type Source struct {
	// Object is an empty object of the resource.
	Object     runtime.Object
	Resource   schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Optional is shardcache.Config's.
	Optional bool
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

// Informer is a sharded informer and its source.
type Informer struct {
	*shardcache.Informer
	Source Source
	kind   ownership.Kind
}

// Name returns the resource as kubectl spells it.
func (i Informer) Name() string {
	return i.Source.Resource.GroupResource().String()
}

// NewInformer returns a sharded informer for s, and adds it to the engine.
func (p *Process) NewInformer(s Source, resync time.Duration) Informer {
	i := Informer{Source: s}
	if kind, known := p.kindOf(reflect.TypeOf(s.Object)); known {
		kind.Divided = true
		i.kind = kind
		p.addKind(kind)
	}
	cfg := shardcache.Config{
		Name: i.Name(), Key: p.Mode.Key, Fixed: p.Mode.Fixed, Resync: resync, Log: p.Log, Changed: p.Engine.Refresh,
		EndlessWatches: p.Config == nil, Pages: &p.pages, ClusterScoped: !s.Namespaced, Optional: s.Optional,
		Starts: p.startLearning, Stops: func() { p.forget(i.Informer) },
		// To name a type for the owner key or the UID key is to declare that its Lists are of the share.
		Readers: p.Readers, ShareLists: p.shareLists.Has(s.Object) || p.Mode.Named.Has(s.Object),
		Borrows:    func(scope readers.Scope, outside bool) { p.borrows(i.Name(), scope, outside) },
		Unanswered: func(lookup string) string { return p.unanswered(i.Name(), lookup) },
		List: func(ctx context.Context, r shardcache.Request) (runtime.Object, error) {
			if r.Lookup {
				return s.LookupClient(s.namespace(r)).List(ctx, s.options(r))
			}
			return s.Client(s.namespace(r)).List(ctx, s.options(r))
		},
		Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
			return s.Client(s.namespace(r)).Watch(ctx, s.options(r))
		},
	}
	if p.readThrough.Has(s.Object) {
		cfg.ReadThrough = p.mayReadThrough
	}
	switch name := i.Name(); p.Mode.Key {
	case hashrange.UID:
		cfg.Inspect = func(obj metav1.Object) { p.warnOfOwner(name, obj) }
	case hashrange.Owner:
		cfg.Place = func(obj metav1.Object) hashrange.Place { return p.place(i.kind, obj) }
	}
	if p.probe != nil && p.Mode.Key.Selectable() {
		cfg.Support = p.probe
	}
	if p.namespaces != nil && s.Namespaced && p.Mode.Key == hashrange.Namespace {
		// A factory that is tied to one namespace has no use for the names of others.
		if cfg.Names = &p.names; s.Namespace == "" {
			cfg.WantNames = p.namespaces.Want
		}
	}
	// In fixed mode a controller need not be wrapped, so nothing would hold back
	// the keys beside an object that is left out. Its read fails, as under stock.
	if p.Mode.Leased {
		client := dynamic.NewForConfigOrDie(p.OwnConfig()).Resource(s.Resource)
		cfg.Lenient = &shardcache.Lenient{
			Example: s.Object,
			List: func(ctx context.Context, r shardcache.Request) (*unstructured.UnstructuredList, error) {
				return client.Namespace(s.namespace(r)).List(ctx, s.options(r))
			},
			Watch: func(ctx context.Context, r shardcache.Request) (watch.Interface, error) {
				return client.Namespace(s.namespace(r)).Watch(ctx, s.options(r))
			},
		}
	}
	if p.Mode.Leased && p.Mode.Key == hashrange.Namespace {
		cfg.Home = system.Namespace()
	}
	i.Informer = shardcache.New(cfg)
	p.Engine.AddCache(i.Informer)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.informers = append(p.informers, i)
	return i
}

// forget is for an informer that has stopped. At the process's end, that must not let keys in which were waiting for it.
func (p *Process) forget(stopped *shardcache.Informer) {
	if p.life.Err() != nil {
		return
	}
	p.Log().Info("A sharded informer was stopped, and no key waits for it any more", "resource", stopped.Status().Name)
	p.Engine.RemoveCache(stopped)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.informers = slices.DeleteFunc(p.informers, func(i Informer) bool { return i.Informer == stopped })
}

// WrapWhole returns a stock informer whose handlers run as readers. A Get of theirs then borrows only for this replica's objects.
func (p *Process) WrapWhole(stock cache.SharedIndexInformer) cache.SharedIndexInformer {
	return p.Readers.Wrap(stock, readers.Source{Place: p.placeOf})
}

// Informers returns the sharded informers that were made, and have not stopped.
func (p *Process) Informers() []Informer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.informers)
}

// Running leaves out the informers that have not synced, and those whose resources are not served.
func (p *Process) Running() []Informer {
	return slices.DeleteFunc(p.Informers(), func(i Informer) bool { return !i.Status().Active })
}

// Census counts the objects that the informers would cache if they held every range.
func (p *Process) Census(ctx context.Context) (balance.Points, error) {
	client, err := metadata.NewForConfig(p.OwnConfig())
	if err != nil {
		return nil, err
	}
	weights := map[uint64]int{}
	for _, i := range p.Running() {
		s := i.Source
		resource := client.Resource(s.Resource).Namespace(s.namespace(shardcache.Request{}))
		if err := census.Each(ctx, resource, s.LabelSelector, &p.pages, func(obj metav1.Object) {
			for hash := range p.place(i.kind, obj).Hashes {
				weights[hash]++
			}
		}); err != nil {
			return nil, err
		}
	}
	return balance.NewPoints(weights), nil
}

func (p *Process) snapshot() metrics.Caches {
	s := metrics.Caches{Key: p.Mode.Key, Fallback: p.fallback(), Stale: p.Engine.Stale(), ByResource: map[string]shardcache.Stats{}, Filtering: map[string]filtering.Mode{}}
	s.Borrowed = map[string]table.Borrowed{}
	for _, i := range p.Running() {
		status := i.Status()
		s.Borrowed[i.Name()] = s.Borrowed[i.Name()].Plus(status.Borrowed)
		s.ByResource[i.Name()] = s.ByResource[i.Name()].Plus(i.Stats())
		s.Filtering[i.Name()] = filtering.Worse(s.Filtering[i.Name()], status.Filtering)
	}
	return s
}
