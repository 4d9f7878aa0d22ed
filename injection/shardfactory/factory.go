// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory

import (
	"context"
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/shard"
)

// Client is the part of a typed client that an informer needs. L is its list type.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Resource is one type of a clientset.
type Resource struct {
	source shard.Source
}

// ClusterScoped describes a type whose objects have no namespace.
func ClusterScoped[L runtime.Object](obj runtime.Object, resource schema.GroupVersionResource, client Client[L]) Resource {
	return Resource{shard.Source{
		Object:   obj,
		Resource: resource,
		List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, opts)
		},
		Watch: client.Watch,
	}}
}

// Namespaced describes a type whose objects are in namespaces.
func Namespaced[L runtime.Object](obj runtime.Object, resource schema.GroupVersionResource, client Client[L]) Resource {
	r := ClusterScoped(obj, resource, client)
	r.source.Namespaced = true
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
	return shard.CachesFrom(ctx) != nil
}

// WithFakeClients prepares ctx for factories over fake clients.
func WithFakeClients(ctx context.Context) context.Context {
	return shard.WithFakeCaches(ctx)
}

// Factory makes the sharded informers of one stock factory.
type Factory struct {
	// Resync and Namespace are the options for the stock factory.
	Resync    time.Duration
	Namespace string

	labelSelector string
	caches        *shard.Caches
	resources     []Resource
}

// New returns the Factory for the standard stock factory if labelSelector is
// nil, and otherwise for a filtered one. Enabled must be true.
func New[C any](ctx context.Context, clientset Clientset[C], client C, labelSelector *string) *Factory {
	f := &Factory{Resync: controller.GetResyncPeriod(ctx), Namespace: injection.GetNamespaceScope(ctx), caches: shard.CachesFrom(ctx)}
	if labelSelector != nil {
		f.labelSelector = *labelSelector
	}
	if f.caches.Config != nil {
		client = clientset.NewForConfigOrDie(f.caches.ReadConfig())
	}
	f.resources = clientset.Resources(client, f.Namespace)
	f.caches.Replaces(clientset.InjectionPackage, labelSelector != nil)
	return f
}

// TweakListOptions applies the label selector. Each request of a sharded
// informer also carries the shard selector for the ranges that it reads.
func (f *Factory) TweakListOptions(opts *metav1.ListOptions) {
	if f.labelSelector != "" {
		opts.LabelSelector = f.labelSelector
	}
}

// Object returns an empty object of the resource, if that is sharded.
func (f *Factory) Object(resource schema.GroupVersionResource) (runtime.Object, bool) {
	for _, r := range f.resources {
		if s := r.source; s.Resource == resource {
			return s.Object, f.caches.Shards(s.Object, s.Namespaced)
		}
	}
	return nil, false
}

// NewInformer returns a sharded informer for obj's type, unless that stays whole.
func (f *Factory) NewInformer(obj runtime.Object, resync time.Duration) (cache.SharedIndexInformer, bool) {
	for _, r := range f.resources {
		if s := r.source; reflect.TypeOf(s.Object) == reflect.TypeOf(obj) {
			if !f.caches.Shards(obj, s.Namespaced) {
				return nil, false
			}
			return f.caches.NewInformer(f.scoped(s), resync).Informer, true
		}
	}
	if f.caches.Shards(obj, true) {
		f.caches.Unknown(fmt.Sprintf("%T", obj))
	}
	return nil, false
}

func (f *Factory) scoped(base shard.Source) shard.Source {
	s := base
	s.LabelSelector = f.labelSelector
	if s.Namespaced {
		s.Namespace = f.Namespace
	}
	s.List = func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		f.TweakListOptions(&opts)
		return base.List(ctx, opts)
	}
	s.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		f.TweakListOptions(&opts)
		return base.Watch(ctx, opts)
	}
	return s
}
