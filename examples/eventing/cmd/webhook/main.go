// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command webhook takes the place of Knative Eventing's eventing-webhook. Its
// controllers, and its webhooks' names, paths and types, are those of Eventing's cmd/webhook.
package main

import (
	"context"
	"log"
	"os"

	"k8s.io/apimachinery/pkg/types"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	"knative.dev/eventing/pkg/auth"
	"knative.dev/eventing/pkg/client/clientset/versioned/scheme"
	"knative.dev/eventing/pkg/eventingtls"
	"knative.dev/eventing/pkg/reconciler/sinkbinding"
	filteredconfigmaps "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"
	kubefiltered "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/certificates"
	"knative.dev/pkg/webhook/psbinding"

	"github.com/knshard/knshard/examples/eventing/internal/program"
	_ "github.com/knshard/knshard/injection/informers/filtered"
)

func main() {
	// The SinkBinding controller's recorder looks kinds up in client-go's scheme.
	if err := scheme.AddToScheme(kubescheme.Scheme); err != nil {
		log.Fatal(err)
	}
	ctx := program.WithWebhook(signals.NewContext(), "eventing-webhook-certs")
	ctx = kubefiltered.WithSelectors(ctx, auth.OIDCLabelSelector, eventingtls.TrustBundleLabelSelector)
	program.Main(ctx, webhook.NameFromEnv(),
		certificates.NewController, newDefaulting, newValidation, newConfigValidation, newConversion,
		sinkbinding.NewController, newSinkInjection)
}

func newSinkInjection(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	selector := psbinding.ExclusionSelector
	if os.Getenv("SINK_BINDING_SELECTION_MODE") == "inclusion" {
		selector = psbinding.InclusionSelector
	}
	bundles := filteredconfigmaps.Get(ctx, eventingtls.TrustBundleLabelSelector).Lister()
	// Each admission resolves its sink afresh, so a change to one has nothing to enqueue.
	withResolver := sinkbinding.WithContextFactory(ctx, bundles, func(types.NamespacedName) {})
	return psbinding.NewAdmissionController(ctx, "sinkbindings.webhook.sources.knative.dev", "/sinkbindings",
		sinkbinding.ListAll, withResolver, psbinding.WithSelector(selector))
}
