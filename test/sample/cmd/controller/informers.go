// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	kubefactory "knative.dev/pkg/client/injection/kube/informers/factory"
	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
)

// habits are unusual things that a program may do with its informers.
var habits = map[string]func(context.Context){
	"blocked-hook": func(ctx context.Context) {
		sharding.OnEviction(widgetinformer.Get(ctx).Informer(), func(types.NamespacedName) { <-ctx.Done() })
	},
	"picky-transform": func(ctx context.Context) {
		_ = widgetinformer.Get(ctx).Informer().SetTransform(func(obj any) (any, error) {
			if obj.(metav1.Object).GetAnnotations()["untransformable"] != "" {
				return nil, errors.New("it is untransformable")
			}
			return obj, nil
		})
	},
	"early-wait": func(ctx context.Context) {
		if controller.StartInformers(ctx.Done(), widgetinformer.Get(ctx).Informer()) == nil {
			log.Print("Waited for an informer")
		}
	},
	"stray-handler": func(ctx context.Context) {
		_, _ = widgetinformer.Get(ctx).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { log.Print("A stray handler has heard") }})
	},
	"stopped-informer": atWork(func(ctx context.Context) {
		running, stop := context.WithCancel(ctx)
		defer stop()
		_ = controller.StartInformers(running.Done(), kubefactory.Get(ctx).Core().V1().Secrets().Informer())
	}),
	"unserved-informer": atWork(func(ctx context.Context) {
		ingresses := kubefactory.Get(ctx).Networking().V1beta1().Ingresses()
		go ingresses.Informer().RunWithContext(ctx)
		time.Sleep(time.Second)
		all, _ := ingresses.Lister().List(labels.Everything())
		log.Printf("Listed %d objects of a type that is not served", len(all))
	}),
}

// atWork has a habit wait until the replica is ready.
func atWork(habit func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		go func() {
			if wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) { return bucket.Ready(ctx) == nil, nil }) == nil {
				habit(ctx)
			}
		}()
	}
}

func init() {
	flag.Func("habit", "Do something unusual with an informer. It may be repeated.", func(name string) error {
		habit, known := habits[name]
		if !known {
			return errors.New("no such habit")
		}
		chosenHabits = append(chosenHabits, habit)
		return nil
	})
}
