// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/controller"
)

// maxNesting bounds how many wrappers are looked through, since they may point at each other.
const maxNesting = 6

// layersOf returns the types of a reconciler and of all that it wraps, outermost first.
// Generated code keeps the adopter's reconciler in a private field.
func layersOf(r controller.Reconciler) []reflect.Type {
	return layers(reflect.ValueOf(r), maxNesting)
}

func layers(v reflect.Value, depth int) []reflect.Type {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || depth == 0 {
		return nil
	}
	types := []reflect.Type{v.Type()}
	_, wraps := v.Type().MethodByName("Reconcile")
	v = reflect.Indirect(v)
	if wraps && v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			types = append(types, layers(v.Field(i), depth-1)...)
		}
	}
	return types
}

// listedType returns a nil object of the type in the Lister of a generated reconciler, or nil.
func listedType(r controller.Reconciler) runtime.Object {
	for _, t := range layersOf(r) {
		if t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct || t.Elem().Name() != "reconcilerImpl" {
			continue
		}
		if lister, ok := t.Elem().FieldByName("Lister"); ok {
			return itemOf(lister.Type)
		}
	}
	return nil
}

func itemOf(lister reflect.Type) runtime.Object {
	list, ok := lister.MethodByName("List")
	if !ok || list.Type.NumOut() == 0 || list.Type.Out(0).Kind() != reflect.Slice {
		return nil
	}
	obj, _ := reflect.Zero(list.Type.Out(0).Elem()).Interface().(runtime.Object)
	return obj
}
