// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ModuleDir returns the folder of a dependency of one of the repository's modules.
func ModuleDir(t T, module, dependency string) string {
	t.Helper()
	dir := filepath.Join(Root(), module)
	_, err := Output(t.Context(), dir, nil, "go", "mod", "download", dependency)
	Check(t, err)
	source, err := Output(t.Context(), dir, nil, "go", "list", "-m", "-f", "{{.Dir}}", dependency)
	Check(t, err)
	return source
}

// Decode returns the objects in a stream of YAML documents.
func Decode(t T, text []byte) (objs []*unstructured.Unstructured) {
	t.Helper()
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(&obj.Object)
		if errors.Is(err, io.EOF) {
			return objs
		}
		Check(t, err)
		if obj.Object != nil {
			objs = append(objs, obj)
		}
	}
}

// ReadManifests decodes the files under dir that match the patterns.
func ReadManifests(t T, dir string, patterns ...string) (objs []*unstructured.Unstructured) {
	t.Helper()
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(dir, pattern))
		Check(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			Check(t, err)
			objs = append(objs, Decode(t, text)...)
		}
	}
	return objs
}

// Delete deletes the objects.
func (c *Cluster) Delete(objs ...*unstructured.Unstructured) (err error) {
	for _, obj := range objs {
		err = errors.Join(err, c.client.Delete(c.T.Context(), obj))
	}
	return err
}

// Apply has the server validate and store the objects. None of Kubernetes' controllers acts on them.
func (c *Cluster) Apply(objs ...*unstructured.Unstructured) error {
	for _, obj := range objs {
		// A server-side apply refuses fields that it does not know.
		if err := c.client.Apply(c.T.Context(), client.ApplyConfigurationFromUnstructured(obj.DeepCopy()), client.FieldOwner("test"), client.ForceOwnership); err != nil {
			return fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}
