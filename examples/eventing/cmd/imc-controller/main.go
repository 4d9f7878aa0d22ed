// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command imc-controller takes the place of Knative Eventing's in-memory channel
// controller. Its controllers, and its webhooks' names and paths, are those of
// Eventing's cmd/in_memory/channel_controller.
//
// The release's role for it lacks the right to delete Leases, which lease mode needs.
package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	messagingv1 "knative.dev/eventing/pkg/apis/messaging/v1"
	inmemorychannel "knative.dev/eventing/pkg/reconciler/inmemorychannel/controller"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/certificates"
	"knative.dev/pkg/webhook/resourcesemantics"
	"knative.dev/pkg/webhook/resourcesemantics/defaulting"
	"knative.dev/pkg/webhook/resourcesemantics/validation"

	"github.com/knshard/knshard/examples/eventing/internal/program"
)

const refuseUnknownFields = true

var admitted = map[schema.GroupVersionKind]resourcesemantics.GenericCRD{
	messagingv1.SchemeGroupVersion.WithKind("InMemoryChannel"): &messagingv1.InMemoryChannel{},
}

func main() {
	ctx := program.WithWebhook(signals.NewContext(), "inmemorychannel-webhook-certs")
	program.Main(ctx, webhook.NameFromEnv(), certificates.NewController, newDefaulting, newValidation, inmemorychannel.NewController)
}

func newDefaulting(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	return defaulting.NewAdmissionController(ctx, "inmemorychannel.eventing.knative.dev", "/defaulting", admitted, nil, refuseUnknownFields)
}

func newValidation(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	return validation.NewAdmissionController(ctx, "validation.inmemorychannel.eventing.knative.dev", "/resource-validation", admitted, nil, refuseUnknownFields)
}
