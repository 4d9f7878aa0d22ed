// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"
)

// withFollowingClients covers the dynamic client, and those that constructors make
// from the config. It runs once the duck factories have taken the client that they read whole types with.
func withFollowingClients(ctx context.Context) (context.Context, []controller.Informer) {
	p := GetParts(ctx)
	if p == nil {
		return ctx, nil
	}
	cfg := rest.CopyConfig(p.Replica.Server.Config)
	cfg.Wrap(p.Replica.Following)
	if _, stock := ctx.Value(dynamicclient.Key{}).(*dynamic.DynamicClient); stock {
		ctx = context.WithValue(ctx, dynamicclient.Key{}, dynamic.Interface(dynamic.NewForConfigOrDie(cfg)))
	}
	return injection.WithConfig(ctx, cfg), nil
}
