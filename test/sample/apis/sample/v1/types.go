// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package v1

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of these types.
var SchemeGroupVersion = schema.GroupVersion{Group: "sample.knshard.github.io", Version: "v1"}

const (
	// ChildLabel is on every Widget's ConfigMap.
	ChildLabel = "sample.knshard.github.io/child"
	// Finalizer is on every Widget.
	Finalizer = "widgets.sample.knshard.github.io"
)

// Resource qualifies a resource with the group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

// +genclient
// +genreconciler:krshapedlogic=false
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Widget has a finalizer, and owns a ConfigMap of the same name.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WidgetSpec   `json:"spec"`
	Status WidgetStatus `json:"status"`
}

// WidgetSpec also says how the Widget's reconciles behave.
type WidgetSpec struct {
	// Payload is ballast.
	Payload string `json:"payload,omitempty"`
	// Work is how long a reconcile takes.
	Work metav1.Duration `json:"work,omitzero"`
	// Stubborn makes that work ignore a cancelled context.
	Stubborn bool `json:"stubborn,omitempty"`
	// Every is how often to reconcile without an event.
	Every metav1.Duration `json:"every,omitzero"`
	// Peer is the key of another Widget, which a reconcile looks up.
	Peer string `json:"peer,omitempty"`
}

// Do takes the time of the work.
func (s WidgetSpec) Do(ctx context.Context) error {
	if s.Work.Duration == 0 {
		return nil
	}
	if s.Stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(s.Work.Duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// WidgetStatus says how far the controller has come.
type WidgetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// GetGroupVersionKind implements kmeta.OwnerRefable.
func (*Widget) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Widget")
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WidgetList is a list of Widgets.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Widget `json:"items"`
}
