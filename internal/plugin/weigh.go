// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/knshard/knshard/internal/cache/memory"
)

// perEntry is what a cache takes for an object, beside the object.
const perEntry = 400

// These are the bytes of a decoded custom resource, beyond those of its JSON. Its Go type is
// unknown, so they are fitted to Tekton's, whose structs have many fields that are not set.
const (
	perObject = 600
	perStruct = 100
)

// weigh estimates the memory that obj takes in a controller's cache.
func weigh(obj *unstructured.Unstructured) (int64, error) {
	if typed, err := scheme.Scheme.New(obj.GroupVersionKind()); err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
		return perEntry + memory.Weigh(typed), err
	}
	text, err := json.Marshal(obj.Object)
	// The maps in the metadata are not structs.
	return int64(perEntry + perObject + len(text) + perStruct*(structs(obj.Object)-structs(obj.Object["metadata"]))), err
}

// structs counts the objects in a value of JSON.
func structs(value any) (n int) {
	switch value := value.(type) {
	case map[string]any:
		n++
		for _, field := range value {
			n += structs(field)
		}
	case []any:
		for _, item := range value {
			n += structs(item)
		}
	}
	return n
}
