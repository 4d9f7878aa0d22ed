// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

const (
	// job is the name that the Prometheus Operator gives the overlay's PodMonitor.
	job            = tekton.System + "/" + tekton.Component
	scrapeInterval = 2 * time.Second
)

// installMonitoringCRDs lets the server validate the PodMonitor and the PrometheusRule.
func (o *operator) installMonitoringCRDs() {
	out, err := rig.Output(o.t.Context(), o.t.TempDir(), nil, "go", "mod", "download", "-json", "github.com/prometheus-operator/prometheus-operator@v0.94.2")
	rig.Check(o.t, err)
	var module struct{ Dir string }
	rig.Check(o.t, json.Unmarshal([]byte(out), &module))
	rig.Check(o.t, o.Apply(rig.ReadManifests(o.t, filepath.Join(module.Dir, "example", "prometheus-operator-crd"), "*_podmonitors.yaml", "*_prometheusrules.yaml")...))
}

// prometheus is a real one.
type prometheus struct {
	*operator
	address string
	started time.Time
}

// scrapeConfig is what the Prometheus Operator makes of a PodMonitor, but for the port's number and a shorter interval.
const scrapeConfig = `
global: {scrape_interval: %[1]v, evaluation_interval: %[1]v}
rule_files: [rules.json]
scrape_configs:
  - job_name: %[2]s
    kubernetes_sd_configs:
      - {role: pod, kubeconfig_file: %[3]q, namespaces: {names: [%[4]s]}, selectors: [{role: pod, label: %[5]q}]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], action: keep, regex: %[6]s}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_pod_container_name], target_label: container}
      - {source_labels: [%[7]s], action: keep, regex: .+}
      - {source_labels: [%[7]s], target_label: __address__, replacement: "127.0.0.1:$1"}
`

// startPrometheus configures it from the PodMonitor and the PrometheusRule that the server has.
func (o *operator) startPrometheus() *prometheus {
	var monitor struct {
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
	rig.Check(o.t, json.Unmarshal([]byte(o.kubectl("get podmonitor/NAME -o jsonpath={.spec}")), &monitor))
	port := "__meta_kubernetes_pod_annotation_" + strings.NewReplacer(".", "_", "/", "_", "-", "_").Replace(tekton.MetricsPortAnnotation)
	dir := o.t.TempDir()
	for name, text := range map[string]string{
		"rules.json": o.kubectl("get prometheusrule/knshard -o jsonpath={.spec}"),
		"config.yaml": fmt.Sprintf(scrapeConfig,
			scrapeInterval, job, o.Kubeconfig, tekton.System, metav1.FormatLabelSelector(&monitor.Selector), monitor.PodMetricsEndpoints[0].Port, port),
	} {
		rig.Check(o.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	p := &prometheus{o, "127.0.0.1:" + rig.FreePort(o.t), time.Now()}
	o.Daemon(rig.Tool(o.t, "prometheus"), "--config.file="+filepath.Join(dir, "config.yaml"), "--storage.tsdb.path="+dir, "--web.listen-address="+p.address).
		WaitForLog("Server is ready")
	return p
}

// query returns an expression's values from one time to another.
func (p *prometheus) query(expr string, from, to time.Time) (model.Matrix, error) {
	params := url.Values{"query": {expr}, "start": {fmt.Sprint(from.Unix())}, "end": {fmt.Sprint(to.Unix())}, "step": {"1"}}
	_, body, err := rig.Get(p.t.Context(), "http://"+p.address+"/api/v1/query_range?"+params.Encode())
	if err != nil {
		return nil, err
	}
	var reply struct {
		Error string
		Data  struct{ Result model.Matrix }
	}
	if err := json.Unmarshal(body, &reply); err != nil || reply.Error != "" {
		return nil, fmt.Errorf("%s: %.500s", expr, body)
	}
	return reply.Data.Result, nil
}
