// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/knshard/knshard/ctrlshard"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// A Widget's peer is a namespace and a name. The controller "peers" reads one object of that name in each
// way that there is, each of a type of its own. It copies each one's label "value" to an annotation of the Widget.

// way is one such type. It is watched, unless it is lazy.
type way struct {
	empty func() client.Object
	read  func(o *operator, ctx context.Context, key client.ObjectKey, obj client.Object) error
	lazy  bool
}

var ways = map[string]way{
	"typed":        {empty: func() client.Object { return &corev1.Secret{} }, read: (*operator).fromClient},
	"unstructured": {empty: func() client.Object { return withKind(&unstructured.Unstructured{}, "ServiceAccount") }, read: (*operator).fromCache},
	"metadata":     {empty: func() client.Object { return withKind(&metav1.PartialObjectMetadata{}, "LimitRange") }, read: (*operator).fromClient},
	"api-reader":   {empty: func() client.Object { return &corev1.ResourceQuota{} }, read: (*operator).fromServer},
	"index":        {empty: func() client.Object { return &rbacv1.Role{} }, read: (*operator).fromIndex},
	"namespaces":   {empty: func() client.Object { return &networkingv1.NetworkPolicy{} }, read: (*operator).fromClient},
	"lazy":         {empty: func() client.Object { return &policyv1.PodDisruptionBudget{} }, read: (*operator).fromClient, lazy: true},
}

func withKind(obj client.Object, kind string) client.Object {
	obj.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	return obj
}

func (o *operator) fromClient(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	return o.client.Get(ctx, key, obj)
}

func (o *operator) fromCache(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	return o.GetCache().Get(ctx, key, obj)
}

func (o *operator) fromServer(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	return o.GetAPIReader().Get(ctx, key, obj)
}

func (o *operator) fromIndex(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	roles := &rbacv1.RoleList{}
	err := o.client.List(ctx, roles, client.InNamespace(key.Namespace), client.MatchingFields{"name": key.Name})
	if len(roles.Items) == 1 {
		obj.SetLabels(roles.Items[0].Labels)
	}
	return err
}

func configurePeers(o *ctrl.Options) []ctrlshard.Option {
	o.Cache.ByObject[&corev1.Secret{}] = cache.ByObject{
		Field: fields.OneTermEqualSelector("type", string(corev1.SecretTypeOpaque)),
		Transform: func(obj any) (any, error) {
			if s := obj.(*corev1.Secret); s.Labels != nil {
				s.Labels["value"] = strings.ToUpper(s.Labels["value"])
			}
			return obj, nil
		},
	}
	// The first two have an informer each, and one more has all others.
	o.Cache.ByObject[&networkingv1.NetworkPolicy{}] = cache.ByObject{Namespaces: map[string]cache.Config{"tenant-000": {}, "tenant-011": {}, cache.AllNamespaces: {}}}
	return nil
}

func addPeers(o *operator) error {
	indexer, ctx := o.GetFieldIndexer(), context.Background()
	if err := errors.Join(
		indexer.IndexField(ctx, &samplev1.Widget{}, "peer", func(obj client.Object) []string { return []string{obj.(*samplev1.Widget).Spec.Peer} }),
		indexer.IndexField(ctx, &rbacv1.Role{}, "name", func(obj client.Object) []string { return []string{obj.GetName()} }),
	); err != nil {
		return err
	}
	http.HandleFunc("/peer", o.servePeer)
	b := ctrl.NewControllerManagedBy(o).Named("peers").For(&samplev1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	for _, w := range ways {
		if !w.lazy {
			b.Watches(w.empty(), handler.EnqueueRequestsFromMapFunc(o.referrers))
		}
	}
	return b.Watches(&corev1.PodTemplate{}, handler.EnqueueRequestsFromMapFunc(o.pointedAt)).Complete(reconcile.Func(o.copyPeer))
}

func (o *operator) referrers(ctx context.Context, peer client.Object) (requests []ctrl.Request) {
	list := &samplev1.WidgetList{}
	if err := o.client.List(ctx, list, client.MatchingFields{"peer": client.ObjectKeyFromObject(peer).String()}); err != nil {
		log.Fatal("A map function could not list: ", err)
	}
	for i := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return requests
}

// pointedAt follows an object's annotation to a Secret, and that one's to a key. No reconcile reads either.
func (o *operator) pointedAt(ctx context.Context, obj client.Object) []ctrl.Request {
	next := &corev1.Secret{}
	if err := o.client.Get(ctx, parseKey(obj.GetAnnotations()["next"]), next); err != nil {
		return nil
	}
	return []ctrl.Request{{NamespacedName: parseKey(next.Annotations["next"])}}
}

func parseKey(key string) client.ObjectKey {
	namespace, name, _ := strings.Cut(key, "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

func (o *operator) readPeer(ctx context.Context, key client.ObjectKey) (map[string]string, error) {
	values := map[string]string{}
	for name, w := range ways {
		obj := w.empty()
		if err := w.read(o, ctx, key, obj); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		values[name] = obj.GetLabels()["value"]
	}
	return values, nil
}

func (o *operator) copyPeer(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer o.record(ctx, "peers:"+req.String())()
	w := &samplev1.Widget{}
	if err := o.client.Get(ctx, req.NamespacedName, w); err != nil || w.Spec.Peer == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	values, err := o.readPeer(ctx, parseKey(w.Spec.Peer))
	if err != nil {
		return ctrl.Result{}, err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: values}})
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, o.client.Patch(ctx, w, client.RawPatch(types.MergePatchType, patch))
}

// servePeer reads as a webhook does. With no key, it counts the Roles in all namespaces.
func (o *operator) servePeer(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithTimeout(req.Context(), cmp.Or(parseDuration(req.FormValue("timeout")), time.Minute))
	defer cancel()
	var values map[string]string
	var err error
	if key := req.FormValue("key"); key != "" {
		values, err = o.readPeer(ctx, parseKey(key))
	} else {
		roles := &rbacv1.RoleList{}
		err = o.client.List(ctx, roles, client.MatchingFields{"name": "peer"})
		values = map[string]string{"roles": strconv.Itoa(len(roles.Items))}
	}
	if err != nil {
		values = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(values)
}

func parseDuration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}
