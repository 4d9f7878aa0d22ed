// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"

	brokerconfig "knative.dev/eventing/pkg/apis/config"
	"knative.dev/eventing/pkg/apis/feature"
	channelconfig "knative.dev/eventing/pkg/apis/messaging/config"
	"knative.dev/eventing/pkg/apis/sinks"
	pingconfig "knative.dev/eventing/pkg/apis/sources/config"
	"knative.dev/eventing/pkg/apis/sugar"
	observability "knative.dev/eventing/pkg/observability/configmap"
	"knative.dev/eventing/pkg/requestreply"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/webhook/configmaps"
	"knative.dev/pkg/webhook/resourcesemantics/conversion"
	"knative.dev/pkg/webhook/resourcesemantics/defaulting"
	"knative.dev/pkg/webhook/resourcesemantics/validation"
)

const refuseUnknownFields = true

func newDefaulting(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
	return defaulting.NewAdmissionController(ctx, "webhook.eventing.knative.dev", "/defaulting",
		admitted, withSettings(ctx, cmw), refuseUnknownFields)
}

func newValidation(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
	if err := requestreply.RegisterCESQLVerifyCorrelationIdFilter(ctx); err != nil {
		logging.FromContext(ctx).Warn("Filters that verify a RequestReply's correlation ID will be refused: ", err)
	}
	return validation.NewAdmissionController(ctx, "validation.webhook.eventing.knative.dev", "/resource-validation",
		admitted, withSettings(ctx, cmw), refuseUnknownFields)
}

func newConversion(ctx context.Context, cmw configmap.Watcher) *controller.Impl {
	return conversion.NewConversionController(ctx, "/resource-conversion", converted, withSettings(ctx, cmw))
}

func newConfigValidation(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	return configmaps.NewAdmissionController(ctx, "config.webhook.eventing.knative.dev", "/config-validation", configmap.Constructors{
		leaderelection.ConfigMapName(): leaderelection.NewConfigFromConfigMap,
		logging.ConfigMapName():        logging.NewConfigFromConfigMap,
		observability.Name():           observability.Parse,
		sugar.ConfigName:               sugar.NewConfigFromConfigMap,
	})
}

type configStore interface {
	WatchConfigs(configmap.Watcher)
	ToContext(context.Context) context.Context
}

// withSettings returns a function that gives a request's context all that Eventing's types look for in it.
func withSettings(ctx context.Context, cmw configmap.Watcher) func(context.Context) context.Context {
	logger := logging.FromContext(ctx).Named("config-store")
	stores := []configStore{brokerconfig.NewStore(logger), channelconfig.NewStore(logger), feature.NewStore(logger), pingconfig.NewStore(logger)}
	for _, store := range stores {
		store.WatchConfigs(cmw)
	}
	sinkConfig := &sinks.Config{KubeClient: kubeclient.Get(ctx)}
	return func(request context.Context) context.Context {
		for _, store := range stores {
			request = store.ToContext(request)
		}
		return sinks.WithConfig(request, sinkConfig)
	}
}
