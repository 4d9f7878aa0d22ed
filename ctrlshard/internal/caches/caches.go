// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/knshard/knshard/internal/replica"
)

// Caches makes the informers of one replica.
type Caches struct {
	replica *replica.Replica
	// lookups limits the requests that readers wait for.
	lookups flowcontrol.RateLimiter
	// catchingUp has one flight for each Kind.
	catchingUp singleflight.Group

	mu    sync.Mutex
	whole sets.Set[string]
}

// New returns Caches that have made nothing.
func New(r *replica.Replica) *Caches {
	own := r.Server.OwnConfig()
	return &Caches{replica: r, lookups: flowcontrol.NewTokenBucketRateLimiter(own.QPS, own.Burst), whole: sets.New[string]()}
}

// Sharded names the resources that have a sharded informer.
func (c *Caches) Sharded() []string {
	names := sets.New[string]()
	for _, i := range c.replica.Informers.All() {
		names.Insert(i.Name())
	}
	return sets.List(names)
}

// Whole names the others that have had an informer.
func (c *Caches) Whole() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return sets.List(c.whole)
}

// Configure changes a stock manager's options, and returns its config. The replica
// then hears of changes to what a reconcile asks of any client that is made from those.
func (c *Caches) Configure(cfg *rest.Config, o *manager.Options) *rest.Config {
	newCache, ownClient := o.NewCache, o.Cache.HTTPClient
	if newCache == nil {
		newCache = cache.New
	}
	o.NewCache = func(_ *rest.Config, opts cache.Options) (cache.Cache, error) {
		return c.newCache(newCache, cfg, ownClient, opts)
	}
	if o.Client.HTTPClient != nil {
		o.Client.HTTPClient = wrapped(o.Client.HTTPClient, c.replica.Following)
	}
	following := rest.CopyConfig(cfg)
	following.Wrap(c.replica.Following)
	return following
}

// newCache gives informers no rate limit: a sharded one bounds its requests in flight, and keys wait for them. client may be nil.
func (c *Caches) newCache(newCache cache.NewCacheFunc, cfg *rest.Config, client *http.Client, opts cache.Options) (cache.Cache, error) {
	if opts.NewInformer != nil {
		return nil, errors.New("cache.Options.NewInformer is set, and the program's own informers cannot be sharded: " +
			"remove it, and use the cache's options for selectors and transforms, and IndexField for indexes")
	}
	cfg = rest.CopyConfig(cfg)
	cfg.RateLimiter = nil
	cfg.QPS = -1
	cfg.UserAgent = cmp.Or(cfg.UserAgent, rest.DefaultKubernetesUserAgent())
	if client == nil {
		var err error
		if client, err = rest.HTTPClientFor(cfg); err != nil {
			return nil, err
		}
	}
	opts.HTTPClient = wrapped(client, steer)

	f := &factory{Caches: c, scheme: opts.Scheme, mapper: opts.Mapper}
	opts.NewInformer = f.newInformer
	inner, err := newCache(cfg, opts)
	if err != nil {
		return nil, err
	}
	return &shardedCache{Cache: inner, replica: c.replica}, nil
}

func wrapped(client *http.Client, wrap func(http.RoundTripper) http.RoundTripper) *http.Client {
	copied := *client
	copied.Transport = wrap(cmp.Or(client.Transport, http.DefaultTransport))
	return &copied
}

// factory makes the informers of one stock cache.
type factory struct {
	*Caches
	scheme *runtime.Scheme
	mapper meta.RESTMapper
}

func (f *factory) newInformer(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	i, err := f.make(lw, obj, resync, indexers)
	if err != nil {
		f.replica.Fatal(fmt.Errorf("cannot shard the informer for %T: %w", obj, err))
		return toolscache.NewSharedIndexInformer(lw, obj, resync, indexers)
	}
	return i
}

func (f *factory) make(lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) (*informer, error) {
	kind, err := KindOf(obj, f.scheme)
	if err != nil {
		return nil, err
	}
	mapping, err := f.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	if !f.replica.Shards(kind.Object(), namespaced) {
		f.mu.Lock()
		f.whole.Insert(mapping.Resource.GroupResource().String())
		f.mu.Unlock()
		return newWhole(f.Caches, kind, toolscache.NewSharedIndexInformer(lw, obj, resync, indexers)), nil
	}

	source, err := newSource(toolscache.ToListerWatcherWithContext(lw), obj, f.lookups)
	if err != nil {
		return nil, err
	}
	source.Object = kind.Object()
	source.Kind = kind.Kind
	source.Resource = mapping.Resource
	source.Namespaced = namespaced
	f.replica.Placement.Know(source.Object, kind.Group, namespaced)
	return newSharded(f.Caches, kind, f.replica.NewInformer(source, resync)), nil
}
