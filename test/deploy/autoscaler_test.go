// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/knshard/knshard/test/internal/rig"
)

const externalMetrics = "external.metrics.k8s.io/v1beta1"

const adapterManifests = `
apiVersion: v1
kind: Service
metadata: {name: adapter, namespace: default}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  {group: external.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: default, name: adapter, port: %s}}
`

// startAdapter stands in for prometheus-adapter, with the rule of docs/scaling.md.
func (p *prometheus) startAdapter() {
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/"+externalMetrics, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":%q,"resources":[{"name":"kn_shard_replicas_wanted","namespaced":true,"kind":"ExternalMetricValueList","verbs":["get"]}]}`, externalMetrics)
	})
	mux.HandleFunc("/apis/"+externalMetrics+"/namespaces/{namespace}/{metric}", func(w http.ResponseWriter, req *http.Request) {
		wanted, _ := labels.ConvertSelectorToLabelsMap(req.URL.Query().Get("labelSelector"))
		matchers := []string{fmt.Sprintf("namespace=%q", req.PathValue("namespace"))}
		for name, value := range wanted {
			matchers = append(matchers, fmt.Sprintf("%s=%q", name, value))
		}
		now := time.Now()
		matrix, err := p.query(fmt.Sprintf("max(%s{%s})", req.PathValue("metric"), strings.Join(matchers, ",")), now, now)
		if err != nil || len(matrix) == 0 {
			http.NotFound(w, req)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"ExternalMetricValueList","apiVersion":%q,"items":[{"value":"%v"}]}`, externalMetrics, matrix[0].Values[0].Value)
	})
	server := httptest.NewTLSServer(mux)
	p.t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	rig.Check(p.t, err)
	rig.Check(p.t, p.Apply(rig.Decode(p.t, fmt.Appendf(nil, adapterManifests, address.Port()))...))
}

// followAutoscaler has the real one scale four replicas to the number that is wanted, which must be another.
func (o *operator) followAutoscaler(p *prometheus, advised plan) {
	p.startAdapter()
	o.edit(advised, "# - monitoring", "- monitoring", "# - autoscaler", "- autoscaler")
	o.step("scaling by itself", func() {
		o.sh("kubectl apply -k examples/tekton/deploy")
		o.kubectl(fmt.Sprintf(`patch hpa/NAME -p '{"spec":{"behavior":{"scaleDown":{"stabilizationWindowSeconds":%.0f}}}}'`, 3*leaseDuration.Seconds()))
		rig.Eventually(o.t, "the autoscaler has acted", func() error {
			if *o.deployment().Spec.Replicas == 4 {
				return fmt.Errorf("its status is %s", o.kubectl("get hpa/NAME -o jsonpath={.status}"))
			}
			return nil
		})
		n := int(*o.deployment().Spec.Replicas)
		o.t.Logf("the autoscaler has gone to %d replicas, and %d are wanted", n, o.waitSharded(n).Wanted.Replicas)
		rig.Eventually(o.t, "as many are wanted", func() error {
			if s := o.waitSharded(n); s.Wanted.Replicas != n {
				return fmt.Errorf("the status is %+v", s)
			}
			return nil
		})
	})
}
