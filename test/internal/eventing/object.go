// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is an object, or a part of one. A field that is missing reads as its zero value.
type Object struct {
	*unstructured.Unstructured
}

// Text returns a string field.
func (o Object) Text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// Number returns an integer field.
func (o Object) Number(path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(o.Object, path...)
	return number
}

// Items returns the elements of a list of objects, which are not copies.
func (o Object) Items(path ...string) (items []Object) {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	list, _ := field.([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			items = append(items, Object{&unstructured.Unstructured{Object: fields}})
		}
	}
	return items
}

// Key names the object within its cluster.
func (o Object) Key() string {
	return fmt.Sprintf("%s %s/%s", o.GetKind(), o.GetNamespace(), o.GetName())
}

// Ready returns nil if the object's latest spec is ready.
func (o Object) Ready() error {
	if observed := o.Number("status", "observedGeneration"); observed != o.GetGeneration() {
		return fmt.Errorf("%s has generation %d, and its status is of %d", o.Key(), o.GetGeneration(), observed)
	}
	for _, condition := range o.Items("status", "conditions") {
		if condition.Text("type") != "Ready" {
			continue
		}
		if condition.Text("status") == "True" {
			return nil
		}
		return fmt.Errorf("%s is not ready: %s: %s", o.Key(), condition.Text("reason"), condition.Text("message"))
	}
	return fmt.Errorf("%s has no Ready condition", o.Key())
}
