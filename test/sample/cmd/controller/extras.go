// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/client/injection/ducks/duck/v1/addressable"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/webhook"

	"github.com/knshard/knshard/test/sample/widget"
)

var (
	idle        = flag.Int("idle-controllers", 0, "How many more controllers to run.")
	widgets     = flag.Bool("widgets", true, "Run the Widget controller.")
	webhookPort = flag.Int("webhook-port", 0, "Serve an admission webhook on this port.")
	ducks       = flag.String("ducks", "", "Start a sharded duck informer for this RESOURCE.VERSION.GROUP.")
	stray       = flag.String("stray", "", `Add a controller that is not wrapped, and gets keys from a "handler" or a "sentinel".`)
)

// withExtras returns the constructors that share the process with ctor.
func withExtras(ctx context.Context, ctor injection.ControllerConstructor) (context.Context, []injection.ControllerConstructor) {
	var ctors []injection.ControllerConstructor
	if *widgets {
		ctors = append(ctors, ctor)
	}
	for i := range *idle {
		ctors = append(ctors, simple(fmt.Sprint("idle-", i), &noop{}))
	}
	if resource, _ := schema.ParseResourceArg(*ducks); resource != nil {
		ctors = append(ctors, func(ctx context.Context, w configmap.Watcher) *controller.Impl {
			if _, _, err := addressable.Get(ctx).Get(ctx, *resource); err != nil {
				log.Fatal(err)
			}
			return simple("ducks", &noop{})(ctx, w)
		})
	}
	if *webhookPort != 0 {
		ctx = webhook.WithOptions(ctx, webhook.Options{Port: *webhookPort, GracePeriod: 1})
		ctors = append(ctors, simple("webhook", &admitAll{}))
	}
	return ctx, ctors
}

func strays(opts widget.Options) []injection.ControllerConstructor {
	switch *stray {
	case "handler":
		return []injection.ControllerConstructor{widget.NewController(opts)}
	case "sentinel":
		return []injection.ControllerConstructor{simple("stray", &noop{})}
	}
	return nil
}

// simple constructs a controller with one key and no informer.
func simple(name string, r controller.Reconciler) injection.ControllerConstructor {
	return func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: name, Logger: logging.FromContext(ctx), Concurrency: 1})
		// The elector has promoted the reconciler by the time that a worker takes this.
		impl.EnqueueKey(types.NamespacedName{Name: name})
		return impl
	}
}

type noop struct {
	reconciler.LeaderAwareFuncs
}

func (n *noop) Reconcile(_ context.Context, key string) error {
	if !n.IsLeaderFor(types.NamespacedName{Name: key}) {
		return controller.NewSkipKey(key)
	}
	return nil
}

type admitAll struct {
	noop
}

func (*admitAll) Path() string { return "/admit" }

func (*admitAll) Admit(context.Context, *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Allowed: true}
}

// chosenHabits are those that the flag --habit names.
var chosenHabits []func(context.Context)

// afterHabits runs them where a constructor does, but outside bucket.Controllers.
func afterHabits(ctor injection.ControllerConstructor) injection.ControllerConstructor {
	return func(ctx context.Context, w configmap.Watcher) *controller.Impl {
		for _, habit := range chosenHabits {
			habit(ctx)
		}
		return ctor(ctx, w)
	}
}
