// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

// Manifests are the objects of one installation of Tekton.
type Manifests []*unstructured.Unstructured

// ReadConfig reads the files in Tekton's config folder that match the patterns.
func ReadConfig(t rig.T, patterns ...string) Manifests {
	t.Helper()
	return rig.ReadManifests(t, filepath.Join(Source(t), "config"), patterns...)
}

// readRelease returns the release's manifests but for the CRDs, with the alpha
// features on, since nested pipelines are one.
func readRelease(t rig.T) Manifests {
	t.Helper()
	m := ReadConfig(t, "100-namespace/*.yaml", "*.yaml", "resolvers/*.yaml")
	rig.Check(t, unstructured.SetNestedField(m.Find("feature-flags", "ConfigMap").Object, "alpha", "data", "enable-api-fields"))
	return m.OfRelease(t, Version(t))
}

// OfRelease returns a copy that is labelled with a version, as Tekton labels what it publishes.
func (m Manifests) OfRelease(t rig.T, version string) Manifests {
	t.Helper()
	label := regexp.MustCompile(`(pipeline.tekton.dev/release): \S+`)
	return rig.Decode(t, label.ReplaceAll(m.YAML(t), []byte("$1: "+version)))
}

// YAML returns them as one file.
func (m Manifests) YAML(t rig.T) (all []byte) {
	t.Helper()
	for _, obj := range m {
		text, err := yaml.Marshal(obj)
		rig.Check(t, err)
		all = fmt.Appendf(all, "---\n%s", text)
	}
	return all
}

// Find returns the first object of that name and one of the kinds, or nil.
func (m Manifests) Find(name string, kinds ...string) *unstructured.Unstructured {
	for _, obj := range m {
		if obj.GetName() == name && slices.Contains(kinds, obj.GetKind()) {
			return obj
		}
	}
	return nil
}

// Workload returns the controller's Deployment or StatefulSet.
func (m Manifests) Workload() *unstructured.Unstructured {
	return m.Find(Component, "Deployment", "StatefulSet")
}

// Template returns the controller's pod template.
func (m Manifests) Template(t rig.T) (template corev1.PodTemplateSpec) {
	t.Helper()
	fields, _, err := unstructured.NestedMap(m.Workload().Object, "spec", "template")
	rig.Check(t, errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template)))
	return template
}

// Edit returns a copy in which edit has changed the controller's container.
func (m Manifests) Edit(t rig.T, edit func(*corev1.Container)) Manifests {
	t.Helper()
	template, workload := m.Template(t), m.Workload().DeepCopy()
	edit(&template.Spec.Containers[0])
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	rig.Check(t, errors.Join(err, unstructured.SetNestedMap(workload.Object, fields, "spec", "template")))
	edited := slices.Clone(m)
	edited[slices.Index(m, m.Workload())] = workload
	return edited
}

// ByOrdinal returns a copy with the controller as a StatefulSet under ordinal
// election, which is how Tekton's operator runs it with statefulset-ordinals.
func (m Manifests) ByOrdinal(t rig.T) Manifests {
	t.Helper()
	m = m.Edit(t, func(c *corev1.Container) {
		c.Env = append(c.Env, corev1.EnvVar{Name: "STATEFUL_SERVICE_NAME", Value: Component}, corev1.EnvVar{
			Name: "STATEFUL_CONTROLLER_ORDINAL", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}},
		})
	})
	m.Workload().SetKind("StatefulSet")
	rig.Check(t, unstructured.SetNestedField(m.Workload().Object, Component, "spec", "serviceName"))
	return m
}

// admit returns the pod that a template makes, as the server would store it.
func (c *Cluster) admit(name string, template corev1.PodTemplateSpec) *corev1.Pod {
	c.T.Helper()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = name
	pod, err := c.Kube.CoreV1().Pods(System).Create(c.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	rig.Check(c.T, err)
	return pod
}
