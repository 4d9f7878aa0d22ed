// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ducks

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis/duck"

	"github.com/knshard/knshard/internal/replica"
)

// factory is the duck.InformerFactory of one duck type.
type factory struct {
	replica   *replica.Replica
	resources []schema.GroupResource
	// stock makes the informers that stay whole, and typed is its delegate.
	stock duck.InformerFactory
	typed *duck.TypedInformerFactory

	mu sync.Mutex
	// informers has nil for a resource that turned out to be cluster-scoped.
	informers map[schema.GroupVersionResource]*replica.Informer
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
	return i.Informer, cache.NewGenericLister(i.GetIndexer(), resource.GroupResource()), nil
}

// await returns once i has every range that the replica reconciles. Until then the engine admits keys without regard to it.
func (f *factory) await(ctx context.Context, i *replica.Informer) error {
	if i.HasSynced() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(wait.ContextForChannel(f.typed.StopChannel), cancel)()
	cache.WaitForCacheSync(ctx.Done(), i.HasSynced)
	return context.Cause(ctx)
}

// informerFor returns nil for a resource that stays whole.
func (f *factory) informerFor(ctx context.Context, resource schema.GroupVersionResource) (*replica.Informer, error) {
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
	served, err := discovery.NewDiscoveryClientForConfigOrDie(f.replica.Server.OwnConfig()).ServerResourcesForGroupVersion(resource.GroupVersion().String())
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
		f.informers[resource] = nil
		if served.APIResources[at].Namespaced {
			f.informers[resource] = f.start(resource, served.APIResources[at].Kind)
		} else {
			f.replica.Log.Warn("sharding.WithShardedDucks names a cluster-scoped resource, which stays whole", "resource", resource.GroupResource().String())
		}
	}
	return f.informers[resource], nil
}

func (f *factory) start(resource schema.GroupVersionResource, kind string) *replica.Informer {
	i := f.replica.NewInformer(newSource(f.replica.Server, resource, kind, f.typed.Type), f.typed.ResyncPeriod)
	f.replica.Log.Info("Sharding a duck-typed informer", "resource", i.Name(), "type", fmt.Sprintf("%T", f.typed.Type))
	go i.Run(f.typed.StopChannel)
	return i
}
