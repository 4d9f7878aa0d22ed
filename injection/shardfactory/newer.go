// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory

import (
	"context"
	"reflect"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// newerResources returns the types that came with client-go v0.36, if client is
// Kubernetes' own and has them. The generated factory cannot name them, because
// it must compile with v0.35 too. All are cluster-scoped.
//
// Do not add those of later releases: programs may rely on their being whole.
func newerResources[C any](client C) (resources []Resource) {
	kube, ok := any(client).(kubernetes.Interface)
	if !ok {
		return nil
	}
	admission, allocation := reflect.ValueOf(kube.AdmissionregistrationV1()), reflect.ValueOf(kube.ResourceV1beta2())
	for _, t := range []struct {
		group        reflect.Value
		version      schema.GroupVersion
		kind, getter string
	}{
		{admission, admissionregistrationv1.SchemeGroupVersion, "MutatingAdmissionPolicy", "MutatingAdmissionPolicies"},
		{admission, admissionregistrationv1.SchemeGroupVersion, "MutatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBindings"},
		{allocation, resourcev1beta2.SchemeGroupVersion, "DeviceTaintRule", "DeviceTaintRules"},
	} {
		if obj, err := scheme.Scheme.New(t.version.WithKind(t.kind)); err == nil && t.group.MethodByName(t.getter).IsValid() {
			typed := t.group.MethodByName(t.getter).Call(nil)[0]
			resources = append(resources, ClusterScoped(obj, t.version.WithResource(strings.ToLower(t.getter)), reflectedClient{typed.Interface().(watcher)}))
		}
	}
	return resources
}

type watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// reflectedClient is a typed client whose list type is not known when this is compiled.
type reflectedClient struct {
	watcher
}

func (c reflectedClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	results := reflect.ValueOf(c.watcher).MethodByName("List").Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(opts)})
	err, _ := reflect.TypeAssert[error](results[1])
	return results[0].Interface().(runtime.Object), err
}
