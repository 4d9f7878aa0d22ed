// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package tekton runs examples/tekton on a bare API server. It handles Tekton's
// objects as unstructured ones, which keeps Tekton out of this module.
package tekton

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

const module = "examples/tekton"

// These are arguments for a controller.
const (
	Stock   = "--sharded=false"
	ByOwner = "--shard-key=owner"
)

// Cluster is a cluster that Tekton's controllers can run on.
type Cluster struct {
	*rig.Cluster
	Namespaces []string

	program string
	// account gives a controller the rights that Tekton's release does.
	account string
	dynamic dynamic.Interface
	kubelet *kubelet
}

// Start starts a cluster with some namespaces for runs, and no controller yet.
func Start(t rig.T, opts rig.Options, namespaces int) *Cluster {
	t.Helper()
	c := &Cluster{program: rig.Build(t, module, ".", "tekton"), Namespaces: rig.Tenants(namespaces)}
	source, err := rig.Output(t.Context(), filepath.Join(rig.Root(), module), nil, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tektoncd/pipeline")
	rig.Check(t, err)
	manifests := filepath.Join(source, "config")
	opts.CRDs = readCRDs(t, manifests)
	c.Cluster = rig.Start(t, opts)
	c.account = "KUBECONFIG=" + c.grantReleaseRoles(manifests)
	c.dynamic = dynamic.NewForConfigOrDie(c.Config)
	for _, name := range []string{
		"config-defaults", "config-observability", "config-spire", "config-events", "config-tracing", "config-wait-exponential-backoff",
	} {
		c.SetConfig(name, nil)
	}
	// Nested pipelines are an alpha feature.
	c.SetConfig("feature-flags", map[string]string{"enable-api-fields": "alpha"})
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
func readCRDs(t rig.T, manifests string) (crds []*apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(manifests, "300-crds", "*.yaml"))
	rig.Check(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		rig.Check(t, err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		rig.Check(t, yaml.Unmarshal(text, crd))
		crd.Spec.Conversion = nil
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		crds = append(crds, crd)
	}
	return crds
}

// Controller starts a replica of Tekton's controllers.
func (c *Cluster) Controller(name string, args ...string) *rig.Replica {
	c.T.Helper()
	args = append([]string{c.account, "--strict-reads"}, args...)
	for _, image := range []string{"entrypoint", "nop", "shell", "sidecarlogresults", "workingdirinit"} {
		args = append(args, "--"+image+"-image=none")
	}
	return c.Run(name, c.program, append(args, rig.AcceptOldServer, "--shell-image-win=none", "--probes=false", "--kube-api-qps=200", "--kube-api-burst=200")...)
}

func (c *Cluster) resource(name string) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(tektonResource(name))
}

func tektonResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "tekton.dev", Version: "v1", Resource: name}
}
