// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// ServeMetrics has the replicas that start after it serve metrics, each on a port of its own.
func (c *Cluster) ServeMetrics() {
	c.T.Helper()
	c.SetConfig("config-observability", map[string]string{"metrics-protocol": "prometheus"})
	c.metered = true
}

// Metrics are knshard's samples in one scrape.
type Metrics model.Vector

// Scrape gets a replica's metrics. It may be called from any goroutine.
func (r *Replica) Scrape(ctx context.Context) (Metrics, error) {
	_, body, err := Get(ctx, "http://127.0.0.1:"+r.metricsPort+"/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	var ours []*dto.MetricFamily
	for name, family := range families {
		if strings.HasPrefix(name, "kn_shard_") {
			ours = append(ours, family)
		}
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, ours...)
	return Metrics(samples), err
}

// Sum adds up the samples of kn_shard_<name>. Labels are pairs of a name, also without that prefix, and a value.
func (m Metrics) Sum(name string, labels ...string) (sum float64, served bool) {
	for _, sample := range m {
		matches := string(sample.Metric[model.MetricNameLabel]) == "kn_shard_"+name
		for i := 0; i < len(labels); i += 2 {
			matches = matches && string(sample.Metric[model.LabelName("kn_shard_"+labels[i])]) == labels[i+1]
		}
		if matches {
			sum, served = sum+float64(sample.Value), true
		}
	}
	return sum, served
}

// Positive reports whether that sum is.
func (m Metrics) Positive(name string, labels ...string) bool {
	sum, _ := m.Sum(name, labels...)
	return sum > 0
}

// Heap returns the live heap of a process that serves knative's profiler on a port.
func Heap(t T, port string) (size float64) {
	t.Helper()
	// The second collection frees what sync.Pools gave up in the first.
	for range 2 {
		_, profile, err := Get(t.Context(), "http://127.0.0.1:"+port+"/debug/pprof/heap?gc=1&debug=1")
		Check(t, err)
		_, rest, _ := strings.Cut(string(profile), "# HeapAlloc = ")
		_, err = fmt.Sscan(rest, &size)
		Check(t, err)
	}
	return size
}
