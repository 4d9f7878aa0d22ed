// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command controller takes the place of Knative Eventing's eventing-controller.
// Its name, controllers and label selectors are those of Eventing's cmd/controller.
package main

import (
	"knative.dev/eventing/pkg/apis/sinks"
	"knative.dev/eventing/pkg/auth"
	"knative.dev/eventing/pkg/certificates"
	eventingfiltered "knative.dev/eventing/pkg/client/injection/informers/factory/filtered"
	"knative.dev/eventing/pkg/eventingtls"
	"knative.dev/eventing/pkg/reconciler/apiserversource"
	"knative.dev/eventing/pkg/reconciler/channel"
	"knative.dev/eventing/pkg/reconciler/containersource"
	"knative.dev/eventing/pkg/reconciler/eventpolicy"
	"knative.dev/eventing/pkg/reconciler/eventtransform"
	"knative.dev/eventing/pkg/reconciler/eventtype"
	integrationsink "knative.dev/eventing/pkg/reconciler/integration/sink"
	integrationsource "knative.dev/eventing/pkg/reconciler/integration/source"
	"knative.dev/eventing/pkg/reconciler/jobsink"
	"knative.dev/eventing/pkg/reconciler/parallel"
	"knative.dev/eventing/pkg/reconciler/pingsource"
	"knative.dev/eventing/pkg/reconciler/requestreply"
	"knative.dev/eventing/pkg/reconciler/sequence"
	sourcecrd "knative.dev/eventing/pkg/reconciler/source/crd"
	"knative.dev/eventing/pkg/reconciler/subscription"
	sugarnamespace "knative.dev/eventing/pkg/reconciler/sugar/namespace"
	sugartrigger "knative.dev/eventing/pkg/reconciler/sugar/trigger"
	kubefiltered "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/signals"

	"github.com/knshard/knshard/examples/eventing/internal/program"
	_ "github.com/knshard/knshard/examples/eventing/sharded/informers/filtered"
	_ "github.com/knshard/knshard/injection/informers/filtered"
)

func main() {
	ctx := eventingfiltered.WithSelectors(signals.NewContext(), eventtransform.JsonataResourcesSelector)
	ctx = kubefiltered.WithSelectors(ctx,
		auth.OIDCLabelSelector, certificates.SecretLabelSelectorPair, eventingtls.TrustBundleLabelSelector,
		eventtransform.JsonataResourcesSelector, requestreply.SecretLabelSelector, sinks.JobSinkJobsLabelSelector)
	program.Main(ctx, "controller",
		apiserversource.NewController, channel.NewController, containersource.NewController,
		eventpolicy.NewController, eventtransform.NewController, eventtype.NewController,
		integrationsink.NewController, integrationsource.NewController, jobsink.NewController,
		parallel.NewController, pingsource.NewController, requestreply.NewController,
		sequence.NewController, sourcecrd.NewController, subscription.NewController,
		sugarnamespace.NewController, sugartrigger.NewController)
}
