// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Kind is an API type, in any of its versions, whether it is typed, unstructured or metadata only.
type Kind struct {
	schema.GroupVersionKind
}

// KindOf returns that of obj.
func KindOf(obj runtime.Object, scheme *runtime.Scheme) (Kind, error) {
	if v := reflect.ValueOf(obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return Kind{}, errors.New("nil names no type: pass an empty object, such as &corev1.Secret{}")
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	return Kind{gvk}, err
}

// Is ignores the versions.
func (k Kind) Is(other Kind) bool {
	return k.GroupKind() == other.GroupKind()
}

func (k Kind) String() string {
	return k.GroupKind().String()
}

// Object returns what stands for the Kind in package replica.
func (k Kind) Object() runtime.Object {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	return obj
}
