// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/knshard/knshard/test/internal/eventing"
	"github.com/knshard/knshard/test/internal/rig"
)

// run is one cluster on its way through the phases.
type run struct {
	*eventing.Cluster
	t     testing.TB
	phase phase
	// applied has the latest manifest of each object.
	applied map[string]*unstructured.Unstructured
	// deleted are the default Brokers that the test has deleted.
	deleted sets.Set[types.UID]
}

func newRun(t testing.TB, opts eventing.Options) *run {
	return &run{Cluster: eventing.Start(t, opts), t: t, applied: map[string]*unstructured.Unstructured{}, deleted: sets.New[types.UID]()}
}

func (r *run) createTenants() {
	for _, name := range r.Tenants {
		_, err := r.Kube.CoreV1().Namespaces().Create(r.t.Context(), &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{eventing.TenantLabel: "true"}},
		}, metav1.CreateOptions{})
		rig.Check(r.t, err)
	}
}

func (r *run) tenants() (tenants []tenant) {
	for i := range r.Tenants {
		tenants = append(tenants, tenant{Phase: r.phase, index: i, all: r.Tenants})
	}
	return tenants
}

// change brings the objects to the current phase. Brokers go last, after the Triggers that refer to them.
func (r *run) change() {
	var brokers, others []*unstructured.Unstructured
	for _, t := range r.tenants() {
		for _, obj := range t.manifests(r.t) {
			key := eventing.Object{Unstructured: obj}.Key()
			switch {
			case reflect.DeepEqual(obj, r.applied[key]):
			case obj.GetKind() == "Broker":
				brokers = append(brokers, obj)
			default:
				others = append(others, obj)
			}
			r.applied[key] = obj
		}
		if t.losesDefaultBroker() {
			r.deleteDefaultBroker(t.Name())
		}
	}
	for _, objs := range [][]*unstructured.Unstructured{others, brokers} {
		rig.Parallel(r.t, len(objs), func(i int) error {
			return admitted(func() error { return r.Apply(objs[i]) })
		})
	}
}

func (r *run) deleteDefaultBroker(namespace string) {
	broker, err := r.Get("Broker", namespace, "default")
	if err != nil {
		// The last phase has reported that it was never made.
		return
	}
	r.deleted.Insert(broker.GetUID())
	rig.Check(r.t, admitted(func() error {
		return r.Dynamic.Resource(r.Resource("Broker")).Namespace(namespace).Delete(r.t.Context(), "default", metav1.DeleteOptions{})
	}))
}

// admitted repeats a write whose webhook could not be called, as on a connection that was just cut.
func admitted(write func() error) error {
	return retry.OnError(wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 11}, apierrors.IsInternalError, write)
}

// keepLogs copies the replicas' logs to the folder that -logs names.
func (r *run) keepLogs() {
	if *logs == "" {
		return
	}
	dir := filepath.Join(*logs, strings.ReplaceAll(r.t.Name(), "/", "-"))
	rig.Check(r.t, os.MkdirAll(dir, 0o700))
	for _, replica := range r.Replicas {
		rig.Check(r.t, os.WriteFile(filepath.Join(dir, replica.Name+".log"), []byte(replica.Log()), 0o600))
	}
}
