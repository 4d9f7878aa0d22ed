// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command broker-controller takes the place of Knative Eventing's mt-broker-controller.
// Its name, controllers and label selector are those of Eventing's cmd/mtchannel_broker.
package main

import (
	"knative.dev/eventing/pkg/auth"
	"knative.dev/eventing/pkg/reconciler/broker"
	trigger "knative.dev/eventing/pkg/reconciler/broker/trigger"
	kubefiltered "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/signals"

	"github.com/knshard/knshard/examples/eventing/internal/program"
	_ "github.com/knshard/knshard/injection/informers/filtered"
)

func main() {
	ctx := kubefiltered.WithSelectors(signals.NewContext(), auth.OIDCLabelSelector)
	program.Main(ctx, "mt-broker-controller", broker.NewController, trigger.NewController)
}
