// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ducks

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/apis/duck"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/replica"
)

// newSource reads a resource as a duck type. Like the stock factory, it reads all namespaces.
func newSource(server *replica.Server, resource schema.GroupVersionResource, kind string, example apis.Listable) replica.Source {
	return replica.Source{
		Object: example, Example: example, Resource: resource, Kind: kind, Namespaced: true, Optional: true,
		Client: newClient(server.ReadConfig(), resource, example), LookupClient: newClient(server.OwnConfig(), resource, example),
		Options: func(r shardcache.Request) metav1.ListOptions {
			r.Options.ShardSelector = r.ShardSelector
			return r.Options
		},
	}
}

func newClient(cfg *rest.Config, resource schema.GroupVersionResource, example apis.Listable) func(namespace string) replica.Client {
	client := dynamic.NewForConfigOrDie(cfg).Resource(resource)
	return func(namespace string) replica.Client {
		return replica.Client{
			List: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				raw, err := client.Namespace(namespace).List(ctx, opts)
				if err != nil {
					return nil, err
				}
				list := example.GetListType()
				return list, duck.FromUnstructured(raw, list)
			},
			Watch: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				raw, err := client.Namespace(namespace).Watch(ctx, opts)
				if err != nil {
					return nil, err
				}
				return convert(raw, example), nil
			},
		}
	}
}

// convert is duck.AsStructuredWatcher, except that it ends when it is stopped.
// That one would leave a goroutine behind at each move.
func convert(raw watch.Interface, example runtime.Object) watch.Interface {
	if shardcache.ConnectionLost(raw) {
		return raw
	}
	events := make(chan watch.Event)
	w := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer raw.Stop()
		for event := range raw.ResultChan() {
			if item, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
				event.Object = example.DeepCopyObject()
				if err := duck.FromUnstructured(item, event.Object); err != nil {
					event = watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(err).ErrStatus}
				}
			}
			select {
			case events <- event:
			case <-w.StopChan():
				return
			}
		}
	}()
	return w
}
