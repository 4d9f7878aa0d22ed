// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/test/internal/rig"
)

// kubernetesKinds are those of Kubernetes' own that Eventing writes, but for Events and Leases.
var kubernetesKinds = map[string][]string{
	"v1":                              {"ConfigMap", "Namespace", "Secret", "Service", "ServiceAccount"},
	"admissionregistration.k8s.io/v1": {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"},
	"apps/v1":                         {"Deployment", "StatefulSet"},
	"batch/v1":                        {"Job"},
	"rbac.authorization.k8s.io/v1":    {"Role", "RoleBinding"},
}

// Mirror watches every kind that Eventing writes, so that asking often costs the server nothing.
type Mirror struct {
	resources map[string]schema.GroupVersionResource
	stores    map[string]cache.Store

	mu      sync.Mutex
	updates map[string]int
}

func startMirror(t rig.T, client dynamic.Interface, release []Object) *Mirror {
	t.Helper()
	m := &Mirror{resources: resourcesOf(t, release), stores: map[string]cache.Store{}, updates: map[string]int{}}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(client, 0)
	for kind, resource := range m.resources {
		// The first list of a new CRD can fail.
		rig.Eventually(t, resource.Resource+" can be listed", func() error {
			_, err := client.Resource(resource).List(t.Context(), metav1.ListOptions{})
			return err
		})
		informer := factory.ForResource(resource).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { m.count(kind) }})
		rig.Check(t, err)
		m.stores[kind] = informer.GetStore()
	}
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return m
}

// resourcesOf names each CRD by its storage version, which needs no webhook to be read.
func resourcesOf(t rig.T, release []Object) map[string]schema.GroupVersionResource {
	t.Helper()
	resources := map[string]schema.GroupVersionResource{}
	for apiVersion, kinds := range kubernetesKinds {
		version, err := schema.ParseGroupVersion(apiVersion)
		rig.Check(t, err)
		for _, kind := range kinds {
			resources[kind] = version.WithResource(strings.ToLower(kind) + "s")
		}
	}
	for _, crd := range release {
		for _, version := range crd.Items("spec", "versions") {
			if version.Object["storage"] == true {
				resources[crd.Text("spec", "names", "kind")] = schema.GroupVersionResource{
					Group: crd.Text("spec", "group"), Version: version.Text("name"), Resource: crd.Text("spec", "names", "plural"),
				}
			}
		}
	}
	return resources
}

// Resource returns the resource of a kind.
func (m *Mirror) Resource(kind string) schema.GroupVersionResource {
	return m.resources[kind]
}

// List returns the objects of a kind, which must not be changed.
func (m *Mirror) List(kind string) (objs []Object) {
	for _, item := range m.stores[kind].List() {
		objs = append(objs, Object{item.(*unstructured.Unstructured)})
	}
	return objs
}

// Get returns one object, which must not be changed.
func (m *Mirror) Get(kind, namespace, name string) (Object, error) {
	key := cache.NewObjectName(namespace, name).String()
	item, found, err := m.stores[kind].GetByKey(key)
	if err != nil {
		return Object{}, err
	}
	if !found {
		return Object{}, fmt.Errorf("there is no %s %s", kind, key)
	}
	return Object{item.(*unstructured.Unstructured)}, nil
}

func (m *Mirror) count(kind string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.updates[kind]++
}

// TakeUpdates returns the number of updates to each kind since the last call.
func (m *Mirror) TakeUpdates() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	updates := m.updates
	m.updates = map[string]int{}
	return updates
}
