// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package widget

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/reconciler"

	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	samplelisters "github.com/knshard/knshard/test/sample/client/listers/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

// Reconciler gives each Widget a ConfigMap.
type Reconciler struct {
	Options
	kube     kubernetes.Interface
	widgets  samplelisters.WidgetLister
	children corelisters.ConfigMapLister

	// created has the keys whose child this process made, and its cache may not show yet.
	created sync.Map
}

func keyOf(obj metav1.Object) string {
	return cache.MetaObjectToName(obj).String()
}

// ReconcileKind implements the generated reconciler's Interface.
func (r *Reconciler) ReconcileKind(ctx context.Context, w *samplev1.Widget) reconciler.Event {
	if sent, err := time.Parse(time.RFC3339Nano, w.Annotations[SentAnnotation]); err == nil {
		r.Stats.Latency(time.Since(sent))
	}
	if !r.Passive {
		if err := r.ensureChild(ctx, w); err != nil {
			return err
		}
		w.Status.ObservedGeneration = w.Generation
	}
	r.lookUpPeer(w)
	if err := w.Spec.Do(ctx); err != nil {
		return err
	}
	if every := w.Spec.Every.Duration; every > 0 {
		return controller.NewRequeueAfter(every)
	}
	return nil
}

func (r *Reconciler) ensureChild(ctx context.Context, w *samplev1.Widget) error {
	key := keyOf(w)
	if _, err := r.children.ConfigMaps(w.Namespace).Get(w.Name); !apierrors.IsNotFound(err) {
		r.created.Delete(key)
		return err
	}
	_, again := r.created.Swap(key, true)
	_, err := r.kube.CoreV1().ConfigMaps(w.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            w.Name,
		Labels:          map[string]string{ChildLabel: "true"},
		OwnerReferences: []metav1.OwnerReference{*kmeta.NewControllerRef(w)},
	}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	if !again {
		r.Journal.Record(journal.NoChild, key)
	}
	return nil
}

func (r *Reconciler) lookUpPeer(w *samplev1.Widget) {
	if w.Spec.Peer == "" {
		return
	}
	peer, _ := cache.ParseObjectName(w.Spec.Peer)
	switch _, err := r.widgets.Widgets(peer.Namespace).Get(peer.Name); {
	case err == nil:
		r.Journal.Record(journal.PeerFound, keyOf(w))
	case apierrors.IsNotFound(err):
		r.Journal.Record(journal.PeerGone, keyOf(w))
	}
}

// FinalizeKind deletes the child, since a bare API server collects no garbage.
func (r *Reconciler) FinalizeKind(ctx context.Context, w *samplev1.Widget) reconciler.Event {
	r.Journal.Record(journal.Finalized, keyOf(w))
	r.created.Delete(keyOf(w))
	if err := r.kube.CoreV1().ConfigMaps(w.Namespace).Delete(ctx, w.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// ObserveDeletion implements reconciler.OnDeletionInterface.
func (r *Reconciler) ObserveDeletion(_ context.Context, key types.NamespacedName) error {
	r.Journal.Record(journal.Observed, key.String())
	return nil
}
