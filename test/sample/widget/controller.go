// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package widget is the sample controller: an ordinary generated reconciler
// that keeps a journal.
package widget

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap/filtered"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/injection/sharding"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	widgetinformer "github.com/knshard/knshard/test/sample/client/injection/informers/sample/v1/widget"
	widgetreconciler "github.com/knshard/knshard/test/sample/client/injection/reconciler/sample/v1/widget"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
)

const (
	// ChildLabel selects the children for a filtered informer.
	ChildLabel = samplev1.ChildLabel
	// SentAnnotation may say when a Widget was written, to measure latency.
	SentAnnotation = "sample.knshard.github.io/sent"
	// Finalizer is the generated reconciler's.
	Finalizer = samplev1.Finalizer
)

// Options configure the controller.
type Options struct {
	Journal *journal.Writer
	Stats   *stats.Recorder
	// Passive reconciles create no child and write no status.
	Passive bool
}

// NewController returns the controller's constructor.
func NewController(opts Options) injection.ControllerConstructor {
	return func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
		widgets, children := widgetinformer.Get(ctx), configmapinformer.Get(ctx, ChildLabel)
		// Kubernetes Events would only add to the server's load.
		ctx = controller.WithEventRecorder(ctx, &record.FakeRecorder{})
		impl := widgetreconciler.NewImpl(ctx, &Reconciler{
			Options: opts, kube: kubeclient.Get(ctx), widgets: widgets.Lister(), children: children.Lister(),
		})
		impl.Reconciler = &journalled{leader: impl.Reconciler.(leader), opts: opts}

		deleted := cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
			key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(obj)
			opts.Journal.Record(journal.Deleted, key)
		}}
		// Adding a handler fails only on an informer that has stopped.
		_, _ = widgets.Informer().AddEventHandler(controller.HandleAll(func(obj any) {
			opts.Stats.Events.Add(1)
			impl.Enqueue(obj)
		}))
		_, _ = children.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
			FilterFunc: controller.FilterController(&samplev1.Widget{}),
			Handler:    controller.HandleAll(impl.EnqueueControllerOf),
		})
		if opts.Journal != nil {
			_, _ = widgets.Informer().AddEventHandler(deleted)
			_, _ = children.Informer().AddEventHandler(deleted)
		}
		opts.Stats.Cached.Store(new(describe(ctx, widgets.Informer().GetStore(), children.Informer().GetStore())))
		return impl
	}
}

func describe(ctx context.Context, widgets, children cache.Store) func(*stats.State, bool) {
	return func(s *stats.State, versions bool) {
		s.Children, s.Versions = len(children.ListKeys()), map[string]string{}
		for _, obj := range widgets.List() {
			w := obj.(metav1.Object)
			s.Widgets++
			if sharding.Owns(ctx, w) {
				s.Owned++
			}
			if versions {
				s.Versions[keyOf(w)] = w.GetResourceVersion()
			}
		}
	}
}
