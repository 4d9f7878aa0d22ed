// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/replica"
)

// Client is the part of a typed client that an informer needs. L is its list type.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Resource is one type of a clientset.
type Resource struct {
	object     runtime.Object
	resource   schema.GroupVersionResource
	namespaced bool
	client     replica.Client
}

// ClusterScoped describes a type whose objects have no namespace.
func ClusterScoped[L runtime.Object](obj runtime.Object, resource schema.GroupVersionResource, client Client[L]) Resource {
	return Resource{object: obj, resource: resource, client: replica.Client{
		List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, opts)
		},
		Watch: client.Watch,
	}}
}

// Namespaced describes a type whose objects are in namespaces.
func Namespaced[L runtime.Object](obj runtime.Object, resource schema.GroupVersionResource, client Client[L]) Resource {
	r := ClusterScoped(obj, resource, client)
	r.namespaced = true
	return r
}

// Clientset describes a clientset whose interface is C.
type Clientset[C any] struct {
	// InjectionPackage is where injection-gen wrote the stock factories.
	InjectionPackage  string
	NewForConfigOrDie func(*rest.Config) C
	// Resources lists the types, with clients that are scoped to namespace.
	Resources func(client C, namespace string) []Resource
}

// Enabled reports whether the stock factories are to be replaced.
func Enabled(ctx context.Context) bool {
	return adapter.GetParts(ctx) != nil
}

// WithFakeClients prepares ctx for factories over fake clients.
func WithFakeClients(ctx context.Context) context.Context {
	return adapter.WithFakeParts(ctx)
}

// Factory makes the sharded informers of one stock factory.
type Factory struct {
	// Resync and Namespace are the options for the stock factory.
	Resync    time.Duration
	Namespace string

	labelSelector string
	parts         *adapter.Parts
	kind          adapter.FactoryKind
	// asked is set once it has been asked for an informer.
	asked atomic.Bool
	// resources have clients for Namespace, and resourcesIn returns them for another.
	resources   []Resource
	resourcesIn func(namespace string) []Resource
	// lookupsIn is resourcesIn for what readers wait for.
	lookupsIn func(namespace string) []Resource
	// shardSelectors has the selector for each *metav1.ListOptions that is being
	// tweaked for a sharded informer. A tweak function is told nothing else
	// about its request, and the read of a gain and the watch need different ones.
	shardSelectors sync.Map
}

// New returns the Factory for the standard stock factory if labelSelector is
// nil, and otherwise for a filtered one. Enabled must be true.
func New[C any](ctx context.Context, clientset Clientset[C], client C, labelSelector *string) *Factory {
	f := &Factory{Resync: controller.GetResyncPeriod(ctx), Namespace: injection.GetNamespaceScope(ctx), parts: adapter.GetParts(ctx)}
	if labelSelector != nil {
		f.labelSelector = *labelSelector
	}
	withOwnClient := func(config func() *rest.Config) func(string) []Resource {
		own := sync.OnceValue(func() C {
			if f.parts.Replica.Server.Config == nil {
				return client
			}
			return clientset.NewForConfigOrDie(config())
		})
		return func(namespace string) []Resource {
			return clientset.Resources(own(), namespace)
		}
	}
	f.resourcesIn = withOwnClient(f.parts.Replica.Server.ReadConfig)
	f.lookupsIn = withOwnClient(f.parts.Replica.Server.OwnConfig)
	f.resources = f.resourcesIn(f.Namespace)
	for _, r := range f.resources {
		f.parts.Replica.Placement.Know(r.object, r.resource.Group, r.namespaced)
	}
	if generated, ok := any(client).(replica.Clientset); ok && f.parts.Replica.Server.Config != nil {
		f.parts.Replica.Intercept(generated)
	}
	f.kind = adapter.FactoryKind{InjectionPackage: clientset.InjectionPackage, Filtered: labelSelector != nil}
	f.parts.Coverage.Replaces(f.kind)
	return f
}

// TweakListOptions is the function for the stock factory's WithTweakListOptions.
// Every list and watch of the factory's informers passes through it. It sets the
// label selector, and for a sharded informer the shard selector of the ranges
// that the request reads. A whole type gets no shard selector.
func (f *Factory) TweakListOptions(opts *metav1.ListOptions) {
	if f.labelSelector != "" {
		opts.LabelSelector = f.labelSelector
	}
	if selector, sharded := f.shardSelectors.Load(opts); sharded {
		opts.ShardSelector = selector.(string)
	}
}

func (f *Factory) tweaked(r shardcache.Request) metav1.ListOptions {
	f.shardSelectors.Store(&r.Options, r.ShardSelector)
	defer f.shardSelectors.Delete(&r.Options)
	f.TweakListOptions(&r.Options)
	return r.Options
}

// Object returns an empty object of the resource, if that is sharded.
func (f *Factory) Object(resource schema.GroupVersionResource) (runtime.Object, bool) {
	for _, r := range f.resources {
		if r.resource == resource {
			return r.object, f.parts.Replica.Shards(r.object, r.namespaced)
		}
	}
	return nil, false
}

// Whole returns the informer to use for a stock one, where NewInformer has made none.
func (f *Factory) Whole(stock cache.SharedIndexInformer) cache.SharedIndexInformer {
	return f.parts.Replica.WrapWhole(stock)
}

// NewInformer returns a sharded informer for obj's type, unless that stays whole.
func (f *Factory) NewInformer(obj runtime.Object, resync time.Duration) (cache.SharedIndexInformer, bool) {
	f.asked.Store(true)
	i := slices.IndexFunc(f.resources, func(r Resource) bool { return reflect.TypeOf(r.object) == reflect.TypeOf(obj) })
	if i < 0 {
		if f.parts.Replica.Shards(obj, true) {
			f.parts.Coverage.Unknown(fmt.Sprintf("%T", obj))
		}
		return nil, false
	}
	r := f.resources[i]
	if !f.parts.Replica.Shards(obj, r.namespaced) {
		f.parts.Coverage.Exempt(r.resource.GroupResource().String())
		return nil, false
	}
	return f.parts.Replica.NewInformer(replica.Source{
		Object: r.object, Example: r.object, Resource: r.resource, Kind: reflect.TypeOf(obj).Elem().Name(), Namespaced: r.namespaced,
		Namespace: f.Namespace, LabelSelector: f.labelSelector, Options: f.tweaked,
		Client: func(namespace string) replica.Client {
			if namespace == f.Namespace {
				return r.client
			}
			return f.resourcesIn(namespace)[i].client
		},
		LookupClient: func(namespace string) replica.Client { return f.lookupsIn(namespace)[i].client },
	}, resync).Informer, true
}
