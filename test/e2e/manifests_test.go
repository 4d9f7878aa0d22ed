// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

func apply(c *rig.Cluster, resources []*resource.Resource) {
	t := c.T
	t.Helper()
	kube, err := client.New(c.Config, client.Options{})
	rig.Check(t, err)
	for _, resource := range resources {
		text, err := resource.MarshalJSON()
		obj := &unstructured.Unstructured{}
		rig.Check(t, errors.Join(err, obj.UnmarshalJSON(text)))
		rig.Check(t, kube.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test"), client.ForceOwnership))
	}
}

// With the gate off, replicas also use the right to read Namespaces.
func TestManifestsGrantEnough(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), filepath.Join(rig.Root(), "config"))
	rig.Check(t, err)
	apply(c, resources.Resources())
	deployment, err := c.Kube.AppsV1().Deployments(rig.SystemNamespace).Get(t.Context(), "sample", metav1.GetOptions{})
	rig.Check(t, err)
	pod := deployment.Spec.Template.Spec
	kubeconfig := c.ServiceAccount(pod.ServiceAccountName)

	c.ServeMetrics()
	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	rig.Check(t, c.PatchWidget(keys[1], `{"metadata":{"finalizers":null}}`))
	for _, name := range []string{"a", "b"} {
		c.Replica(name, append(pod.Containers[0].Args, "KUBECONFIG="+kubeconfig)...)
	}
	for _, r := range c.Replicas {
		r.WaitForLog("Synced rows")
	}
	c.WaitReconciled()
	c.Replicas[0].Stop()
	rig.Check(t, c.DeleteWidget(keys[0]))
	c.WaitReconciled()
	rig.Eventually(t, "the old Lease is deleted", func() error { return equal(len(c.ListLeases("bucket")), 1) })
	waitForEvent(c, "b", "ShardHandover", "Took over keys from a")
	c.Replicas[1].Stop()
	c.CheckSafety(c.Replicas...)
	for _, r := range c.Replicas {
		if _, line, found := strings.Cut(r.Log(), "forbidden"); found {
			t.Errorf("%s was forbidden%.300s", r.Name, line)
		}
		if strings.Contains(r.Log(), noRightToNamespaces) {
			t.Errorf("%s could not read Namespaces", r.Name)
		}
	}
}

func TestWebhookServesOnEveryReplica(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(10), 1, rig.Busy)
	for _, name := range []string{"a", "b"} {
		port := rig.FreePort(t)
		c.Leased(name, "--passive", "--webhook-port="+port)
		rig.Eventually(t, "the webhook of "+name+" admits", func() error {
			review := `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1"}}`
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1:"+port+"/admit", strings.NewReader(review))
			rig.Check(t, err)
			req.Header.Set("Content-Type", "application/json")
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			return errors.Join(err, equal(strings.Contains(string(body), `"allowed":true`), true))
		})
	}
	c.WaitLevel(len(keys), c.Replicas...)
	c.WaitResumed(keys, time.Now(), c.Replicas...)
	c.CheckSafety(c.Replicas...)
}
