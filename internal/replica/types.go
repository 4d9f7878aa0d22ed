// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Type identifies an API type, by one of its fields.
type Type struct {
	Go   reflect.Type
	Kind schema.GroupKind
}

// TypeOf goes by the kind of a PartialObjectMetadata, and by the Go type of any other object. An
// adapter whose informers can hold one kind in several forms has the former stand for them all.
func TypeOf(obj runtime.Object) Type {
	if m, ok := obj.(*metav1.PartialObjectMetadata); ok && m != nil && m.Kind != "" {
		return Type{Kind: m.GroupVersionKind().GroupKind()}
	}
	return Type{Go: reflect.TypeOf(obj)}
}

// name returns the kind. A scheme, too, takes the name of a Go type for that.
func (t Type) name() string {
	if t.Go == nil {
		return t.Kind.Kind
	}
	return t.Go.Elem().Name()
}

// Types is a set of API types.
type Types map[Type]bool

// With returns the set with the types of objs too.
func (t Types) With(objs ...runtime.Object) Types {
	union := Types{}
	maps.Copy(union, t)
	for _, obj := range objs {
		union[TypeOf(obj)] = true
	}
	return union
}

// Has reports whether obj's type is in the set.
func (t Types) Has(obj runtime.Object) bool {
	return t[TypeOf(obj)]
}
