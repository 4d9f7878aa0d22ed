// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kubefactory "knative.dev/pkg/client/injection/kube/informers/factory"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/reconciler/bucket"
	"github.com/knshard/knshard/test/sample/journal"
)

var builtIn = flag.Bool("built-in", false, "Also reconcile Namespaces and Secrets. The journal has their keys after the resource and a slash.")

func builtInControllers(j *journal.Writer) []injection.ControllerConstructor {
	if !*builtIn {
		return nil
	}
	return []injection.ControllerConstructor{
		visitor("namespaces", &corev1.Namespace{}, j, func(f informers.SharedInformerFactory) cache.SharedIndexInformer {
			return f.Core().V1().Namespaces().Informer()
		}),
		visitor("secrets", &corev1.Secret{}, j, func(f informers.SharedInformerFactory) cache.SharedIndexInformer {
			return f.Core().V1().Secrets().Informer()
		}),
	}
}

// visitor constructs a controller that visits each object twice a second.
func visitor(resource string, primary runtime.Object, j *journal.Writer, get func(informers.SharedInformerFactory) cache.SharedIndexInformer) injection.ControllerConstructor {
	injection.Default.RegisterInformer(func(ctx context.Context) (context.Context, controller.Informer) {
		return ctx, get(kubefactory.Get(ctx))
	})
	return bucket.For(primary, func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		informer, r := get(kubefactory.Get(ctx)), &visiting{resource: resource, journal: j, secrets: kubefactory.Get(ctx).Core().V1().Secrets().Lister()}
		r.PromoteFunc = func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
			for _, key := range informer.GetStore().ListKeys() {
				name, _ := cache.ParseObjectName(key)
				enqueue(b, name.AsNamespacedName())
			}
			return nil
		}
		impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: resource, Logger: logging.FromContext(ctx), Concurrency: 1})
		// Adding a handler fails only on an informer that has stopped.
		_, _ = informer.AddEventHandler(controller.HandleAll(impl.Enqueue))
		return impl
	})
}

type visiting struct {
	reconciler.LeaderAwareFuncs
	resource string
	journal  *journal.Writer
	secrets  corelisters.SecretLister
}

func (v *visiting) Reconcile(_ context.Context, key string) error {
	v.journal.Record(journal.Start, v.resource+"/"+key)
	if v.resource == "namespaces" {
		// A List does not fail.
		_, _ = v.secrets.Secrets(key).List(labels.Everything())
	}
	v.journal.Record(journal.End, v.resource+"/"+key)
	return controller.NewRequeueAfter(time.Second / 2)
}
