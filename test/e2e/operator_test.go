// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// scrape returns the sum of each of knshard's metrics over its labels.
func scrape(t *testing.T, port string) (map[string]float64, error) {
	_, body, err := rig.Get(t.Context(), "http://127.0.0.1:"+port+"/metrics")
	sums := map[string]float64{}
	for _, m := range regexp.MustCompile(`(?m)^(kn_shard_\w+)(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(string(body), -1) {
		value, _ := strconv.ParseFloat(m[2], 64)
		sums[m[1]] += value
	}
	return sums, err
}

// metered returns the arguments for a replica that serves metrics, and their port.
func metered(c *rig.Cluster) (args []string, port string) {
	c.SetConfig("config-observability", map[string]string{"metrics-protocol": "prometheus"})
	port = rig.FreePort(c.T)
	return []string{"METRICS_PROMETHEUS_HOST=127.0.0.1", "METRICS_PROMETHEUS_PORT=" + port}, port
}

func waitForMetric(t *testing.T, port, name string, want float64) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(name, " is ", want), func() error {
		sums, err := scrape(t, port)
		_, served := sums[name]
		return errors.Join(err, equal(served, true), equal(sums[name], want))
	})
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	start := func(name string) (*rig.Replica, string) {
		args, port := metered(c)
		return c.Leased(name, append(args, "--drop-selector")...), port
	}
	a, port := start("a")
	var got map[string]float64
	want := func(what string, check func() error) {
		t.Helper()
		rig.Eventually(t, what, func() (err error) {
			if got, err = scrape(t, port); err != nil {
				return err
			}
			return check()
		})
	}
	is := func(name string, value float64) error {
		if v, ok := got["kn_shard_"+name]; !ok || v != value {
			return fmt.Errorf("%s is not %v in %v", name, value, got)
		}
		return nil
	}
	rose := func(name string) error { return positive(int(got["kn_shard_"+name])) }

	want("one replica has everything", func() error {
		return errors.Join(is("objects", 40), is("rows", 1), is("rows_unowned", 0), is("server_filtering", 0), is("fencings_total", 0),
			is("handovers_total", 1), is("sync_duration_seconds_count", 1), is("lookups_not_held_total", 0))
	})
	b, _ := start("b")
	c.WaitLevel(len(keys), a, b)
	for key, holder := range c.WaitExact(a, b) {
		if holder == b {
			for _, mine := range keys {
				rig.Check(t, c.PatchWidget(mine, fmt.Sprintf(`{"spec":{"peer":%q,"every":"1s"}}`, key)))
			}
			break
		}
	}
	want("it has given half away", func() error {
		return errors.Join(is("objects", 20), is("handovers_total", 2), is("drain_duration_seconds_count", 1),
			rose("objects_dropped_total"), rose("lookups_not_held_total"))
	})
	c.DeleteLeases()
	want("it has lost its Lease", func() error {
		return errors.Join(is("fencings_total", 1), is("rows", 0), is("rows_unowned", 1))
	})
	c.RestartServer(rig.GateOff, func() { want("renewals fail", func() error { return rose("renewal_failures_total") }) })

	// Whatever the alerts and the manual name must exist.
	for _, file := range []string{"config/prometheus/alerts.yaml", "docs/operating.md"} {
		text, err := os.ReadFile(filepath.Join(rig.Root(), file))
		rig.Check(t, err)
		for _, name := range regexp.MustCompile(`kn_shard_\w+`).FindAllString(string(text), -1) {
			_, plain := got[name]
			if _, histogram := got[name+"_count"]; !plain && !histogram && !slices.Contains([]string{"kn_shard_resource", "kn_shard_direction", "kn_shard_mode", "kn_shard_verb"}, name) {
				t.Errorf("%s names %s, which no replica reports", file, name)
			}
		}
	}
}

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

	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	rig.Check(t, c.PatchWidget(keys[1], `{"metadata":{"finalizers":null}}`))
	for _, name := range []string{"a", "b"} {
		c.Replica(name, append(pod.Containers[0].Args, "KUBECONFIG="+kubeconfig, "METRICS_PROMETHEUS_HOST=127.0.0.1", "METRICS_PROMETHEUS_PORT="+rig.FreePort(t))...)
	}
	for _, r := range c.Replicas {
		r.WaitForLog("Synced rows")
	}
	c.WaitReconciled()
	c.Replicas[0].Stop()
	rig.Check(t, c.DeleteWidget(keys[0]))
	c.WaitReconciled()
	rig.Eventually(t, "the old Lease is deleted", func() error { return equal(len(c.ListLeases("bucket")), 1) })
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
