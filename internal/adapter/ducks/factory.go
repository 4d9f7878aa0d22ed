// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ducks

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis/duck"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/shardcache"
)

// factory is the duck.InformerFactory of one duck type.
type factory struct {
	process   *adapter.Process
	resources []schema.GroupResource
	// stock makes the informers that stay whole, and typed is its delegate.
	stock duck.InformerFactory
	typed *duck.TypedInformerFactory

	mu sync.Mutex
	// informers has nil for a resource that turned out to be cluster-scoped.
	informers map[schema.GroupVersionResource]*informer
}

// informer is a sharded duck informer, as the engine sees it.
type informer struct {
	adapter.Informer
	enlisted <-chan struct{}
}

// Status lets keys go on while the resource is not served. Ducks are often
// optional types, and a CRD that is deleted takes its objects out of the cache first.
func (i *informer) Status() shardcache.Status {
	s := i.Informer.Status()
	s.Started = s.Started && !apierrors.IsNotFound(s.Err)
	return s
}

// Get implements duck.InformerFactory.
func (f *factory) Get(ctx context.Context, resource schema.GroupVersionResource) (cache.SharedIndexInformer, cache.GenericLister, error) {
	i, err := f.informerFor(ctx, resource)
	if err != nil {
		return nil, nil, err
	}
	if i == nil {
		return f.stock.Get(ctx, resource)
	}
	if err := f.await(ctx, i); err != nil {
		return nil, nil, fmt.Errorf("waiting for the informer of %s: %w", i.Name(), err)
	}
	return i.Informer.Informer, cache.NewGenericLister(i.GetIndexer(), resource.GroupResource()), nil
}

// await returns once i is safe to read. Until then the engine admits keys without regard to it.
func (f *factory) await(ctx context.Context, i *informer) error {
	select {
	case <-i.enlisted:
		if i.HasSynced() {
			return nil
		}
	default:
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(wait.ContextForChannel(f.typed.StopChannel), cancel)()
	select {
	case <-i.enlisted:
	case <-ctx.Done():
	}
	if cache.WaitForCacheSync(ctx.Done(), i.HasSynced); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return nil
}

// informerFor returns nil for a resource that stays whole.
func (f *factory) informerFor(ctx context.Context, resource schema.GroupVersionResource) (*informer, error) {
	if !slices.Contains(f.resources, resource.GroupResource()) {
		return nil, nil
	}
	f.mu.Lock()
	i, made := f.informers[resource]
	f.mu.Unlock()
	if made {
		return i, nil
	}

	// As from the stock factory, a resource that cannot be listed is an error, and the next call tries again.
	if _, err := f.typed.Client.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfigOrDie(f.process.OwnConfig()).ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil {
		return nil, fmt.Errorf("finding the scope of %s: %w", resource.GroupResource(), err)
	}
	at := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
	if at < 0 {
		return nil, fmt.Errorf("finding the scope of %s: discovery does not list it yet", resource.GroupResource())
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if _, made := f.informers[resource]; !made {
		if f.informers[resource] = nil; served.APIResources[at].Namespaced {
			f.informers[resource] = f.start(resource, served.APIResources[at].Kind)
		} else {
			f.process.Log().Warnw("sharding.WithShardedDucks names a cluster-scoped resource, which stays whole", "resource", resource.GroupResource().String())
		}
	}
	return f.informers[resource], nil
}

func (f *factory) start(resource schema.GroupVersionResource, kind string) *informer {
	p, running := f.process, wait.ContextForChannel(f.typed.StopChannel)
	i := &informer{Informer: p.NewUnlistedInformer(newSource(p, resource, kind, f.typed.Type), f.typed.ResyncPeriod)}
	i.enlisted = p.Engine.AddLateCache(i)
	p.Log().Infow("Sharding a duck-typed informer", "resource", i.Name(), "type", fmt.Sprintf("%T", f.typed.Type))
	// A constructor may ask before sharedmain has started anything.
	p.StartLearning(running)
	go i.RunWithContext(running)
	return i
}
