// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package tekton runs examples/tekton on a bare API server. It handles Tekton's
// objects as unstructured ones, which keeps Tekton out of this module.
package tekton

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/knshard/knshard/test/internal/rig"
)

const module = "examples/tekton"

// System is the release's namespace, and Component the name of its controller.
const (
	System    = "tekton-pipelines"
	Component = "tekton-pipelines-controller"
)

// These are arguments for a Controller.
const (
	Stock   = "--sharded=false"
	ByOwner = "--shard-key=owner"
)

// Cluster is a cluster with Tekton's release applied. Its roles have no right to Namespaces.
type Cluster struct {
	*rig.Cluster
	Namespaces []string
	// Release is what was applied, and Sharded is the overlay over that.
	Release, Sharded Manifests
	// ProbeDelay is the least time that a Workload's new pod takes to count as ready.
	ProbeDelay time.Duration

	dynamic dynamic.Interface
	kubelet *kubelet
	// streamed counts the runs of WhileRunning.
	streamed int
}

// Source returns the folder of Tekton's module.
func Source(t rig.T) string {
	t.Helper()
	return rig.ModuleDir(t, module, "github.com/tektoncd/pipeline")
}

// Version returns that of Tekton's module.
func Version(t rig.T) string {
	t.Helper()
	_, version, _ := strings.Cut(filepath.Base(Source(t)), "@")
	return version
}

// Start starts a cluster with some namespaces for runs, and no controller yet.
func Start(t rig.T, opts rig.Options, namespaces int) *Cluster {
	t.Helper()
	// A build in the middle of a run would count as a pause.
	Program(t, true)
	Program(t, false)
	c := &Cluster{Namespaces: rig.Tenants(namespaces), Release: readRelease(t)}
	c.Sharded = c.Release.Overlay(t)
	opts.CRDs, opts.System, opts.ElectionConfig = readCRDs(t), System, "config-leader-election-controller"
	c.Cluster = rig.Start(t, opts)
	c.dynamic = dynamic.NewForConfigOrDie(c.Config)
	rig.Check(t, c.Apply(c.Release...))
	c.CreateNamespaces(c.Namespaces...)
	rig.Parallel(t, namespaces, func(i int) error {
		_, err := c.Kube.CoreV1().ServiceAccounts(c.Namespaces[i]).Create(t.Context(),
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		for name, spec := range referred {
			err = errors.Join(err, c.create(c.Namespaces[i], "Pipeline", name, spec))
		}
		return err
	})
	c.kubelet = startKubelet(c)
	return c
}

// readCRDs keeps only each storage version, since no webhook runs to convert.
func readCRDs(t rig.T) (crds []*apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	for _, obj := range ReadConfig(t, "300-crds/*.yaml") {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		rig.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, crd))
		crd.Spec.Conversion = nil
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		crds = append(crds, crd)
	}
	return crds
}

func (c *Cluster) resource(name string) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(tektonResource(name))
}

func tektonResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "tekton.dev", Version: "v1", Resource: name}
}
