// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package reconciler is an ordinary knative controller, which knows nothing of sharding.
package reconciler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
)

type greeter struct{}

func (*greeter) ReconcileKind(ctx context.Context, cm *corev1.ConfigMap) reconciler.Event {
	logging.FromContext(ctx).Infof("Hello, %s/%s", cm.Namespace, cm.Name)
	return nil
}

// NewController greets every ConfigMap.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	impl := configmapreconciler.NewImpl(ctx, &greeter{})
	_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(controller.HandleAll(impl.Enqueue))
	return impl
}
