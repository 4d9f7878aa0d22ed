// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/shardcache"
)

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
