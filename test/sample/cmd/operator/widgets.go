// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"flag"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/knshard/knshard/ctrlshard"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
	"github.com/knshard/knshard/test/sample/stats"
)

var (
	passive  = flag.Bool("passive", false, "Create no child and write no status.")
	describe = flag.Bool("describe-caches", true, "Serve figures about the caches.")
	pings    = flag.Bool("pings", false, "Have each reconcile read its Widget from the API server, and ask for the next at once.")
)

func configureWidgets(o *ctrl.Options) []ctrlshard.Option {
	o.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(childLabels)}}
	return nil
}

var childLabels = labels.Set{samplev1.ChildLabel: "true"}

// widgets gives each Widget a ConfigMap.
type widgets struct {
	*operator
	// created has the keys whose child this process made, and its cache may not show yet.
	created sync.Map
}

func addWidgets(o *operator) error {
	count := func() bool {
		o.stats.Events.Add(1)
		return true
	}
	events := predicate.Funcs{
		UpdateFunc: func(event.UpdateEvent) bool { return count() },
		DeleteFunc: func(e event.DeleteEvent) bool {
			o.journal.Record(journal.Deleted, client.ObjectKeyFromObject(e.Object).String())
			return count()
		},
	}
	if err := o.describeCaches(); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(o).For(&samplev1.Widget{}).Owns(&corev1.ConfigMap{}).WithEventFilter(events).Complete(&widgets{operator: o})
}

// describeCaches reads the informers' stores, which borrows nothing.
func (o *operator) describeCaches() error {
	if !*describe {
		return nil
	}
	var stores []toolscache.Store
	for _, obj := range []client.Object{&samplev1.Widget{}, &corev1.ConfigMap{}} {
		informer, err := o.GetCache().GetInformer(context.Background(), obj)
		if err != nil {
			return err
		}
		stores = append(stores, informer.(toolscache.SharedIndexInformer).GetStore())
	}
	o.stats.Cached.Store(new(func(s *stats.State, versions bool) {
		cached := stores[0].List()
		s.Widgets = len(cached)
		s.Owned = len(cached)
		s.Children = len(stores[1].ListKeys())
		if versions {
			s.Versions = map[string]string{}
			for _, item := range cached {
				w := item.(*samplev1.Widget)
				s.Versions[client.ObjectKeyFromObject(w).String()] = w.ResourceVersion
			}
		}
	}))
	return nil
}

func (r *widgets) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.record(ctx, req.String())()
	defer r.stats.Reconciled()
	w := &samplev1.Widget{}
	switch err := r.client.Get(ctx, req.NamespacedName, w); {
	case apierrors.IsNotFound(err):
		r.journal.Record(journal.Observed, req.String())
		return ctrl.Result{}, nil
	case err != nil:
		return ctrl.Result{}, err
	case *pings:
		return ctrl.Result{RequeueAfter: time.Millisecond}, r.GetAPIReader().Get(ctx, req.NamespacedName, w)
	case w.DeletionTimestamp != nil:
		r.journal.Record(journal.Finalized, req.String())
		controllerutil.RemoveFinalizer(w, samplev1.Finalizer)
		return ctrl.Result{}, client.IgnoreNotFound(r.client.Update(ctx, w))
	}
	if !*passive {
		if err := r.converge(ctx, w); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := w.Spec.Do(ctx); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: w.Spec.Every.Duration}, nil
}

func (r *widgets) converge(ctx context.Context, w *samplev1.Widget) error {
	if err := r.ensureChild(ctx, w); err != nil || w.Status.ObservedGeneration == w.Generation {
		return err
	}
	patch := client.MergeFrom(w.DeepCopy())
	w.Status.ObservedGeneration = w.Generation
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, w, patch))
}

func (r *widgets) ensureChild(ctx context.Context, w *samplev1.Widget) error {
	key := client.ObjectKeyFromObject(w)
	if err := r.client.Get(ctx, key, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		r.created.Delete(key)
		return err
	}
	_, again := r.created.Swap(key, true)
	err := r.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: w.Name, Labels: childLabels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, w.GetGroupVersionKind())},
	}})
	if apierrors.IsAlreadyExists(err) && !again {
		r.journal.Record(journal.NoChild, key.String())
	}
	return client.IgnoreAlreadyExists(err)
}
