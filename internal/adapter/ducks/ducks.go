// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package ducks shards duck-typed informers.
//
// injection-gen puts one factory for each duck type in the context, under a key
// of its own, and nothing lists those keys. So the context itself is wrapped, and
// hands out a sharded factory wherever it would have handed out a stock one.
package ducks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/apis/duck"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

func init() {
	// This kind of injector runs after those of the ducks.
	injection.Default.RegisterFilteredInformers(func(ctx context.Context) (context.Context, []controller.Informer) {
		p := adapter.GetParts(ctx)
		resources := named(ctx)
		if p == nil || len(resources) == 0 {
			return ctx, nil
		}
		if p.Replica.Key != hashrange.Namespace {
			p.Logger.Must(fmt.Errorf("sharding.WithShardedDucks needs the namespace key, and the shard key is %s: remove it, so that duck informers stay whole", p.Replica.Key))
		}
		for _, r := range resources {
			p.Coverage.ShardsDucks(r.String())
		}
		return &shardingContext{Context: ctx, replica: p.Replica, resources: resources}, nil
	})
}

type resourcesKey struct{}

func named(ctx context.Context) []schema.GroupResource {
	resources, _ := ctx.Value(resourcesKey{}).([]schema.GroupResource)
	return resources
}

// WithSharded names resources whose duck informers are to be sharded.
func WithSharded(ctx context.Context, resources []schema.GroupResource) (context.Context, error) {
	if len(resources) == 0 {
		return ctx, errors.New("sharding.WithShardedDucks: name the resources to shard")
	}
	for _, r := range resources {
		if len(validation.IsDNS1123Label(r.Resource)) > 0 || r.Group != "" && len(validation.IsDNS1123Subdomain(r.Group)) > 0 {
			return ctx, fmt.Errorf(`sharding.WithShardedDucks: %.100q in the group %.100q is no resource: pass the lower-case plural and a group with no version, such as {Group: "apps", Resource: "deployments"}`,
				r.Resource, r.Group)
		}
	}
	return context.WithValue(ctx, resourcesKey{}, slices.Concat(named(ctx), resources)), nil
}

type shardingContext struct {
	context.Context
	replica   *replica.Replica
	resources []schema.GroupResource
	// factories has a *factory for each *duck.CachedInformerFactory.
	factories sync.Map
}

func (c *shardingContext) Value(key any) any {
	value := c.Context.Value(key)
	stock, ok := value.(*duck.CachedInformerFactory)
	if !ok {
		return value
	}
	typed, ok := stock.Delegate.(*duck.TypedInformerFactory)
	if !ok {
		return value
	}
	f, _ := c.factories.LoadOrStore(stock, &factory{
		replica: c.replica, resources: c.resources, stock: stock, typed: typed, informers: map[schema.GroupVersionResource]*replica.Informer{},
	})
	return f
}
