// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package ctrlshard

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/knshard/knshard/internal/replica/metrics"
)

// exporter reports through controller-runtime's registry.
type exporter struct{}

// Export implements metrics.Exporter.
func (exporter) Export(all []*metrics.Metric, collect func(metrics.Observe)) (metrics.Observe, func(), error) {
	c := &collector{collect: collect, descs: map[*metrics.Metric]*prometheus.Desc{}, histograms: map[*metrics.Metric]*prometheus.HistogramVec{}}
	for _, m := range all {
		var labels []string
		for _, label := range m.Labels {
			labels = append(labels, underscored(label))
		}
		if m.Kind == metrics.Histogram {
			c.histograms[m] = prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: nameOf(m), Help: m.Description, Buckets: metrics.Buckets}, labels)
		} else {
			c.descs[m] = prometheus.NewDesc(nameOf(m), m.Description, labels, nil)
		}
	}
	record := func(m *metrics.Metric, value float64, labels ...string) {
		c.histograms[m].WithLabelValues(labels...).Observe(value)
	}
	if err := ctrlmetrics.Registry.Register(c); err != nil {
		return record, func() {}, err
	}
	return record, func() { ctrlmetrics.Registry.Unregister(c) }, nil
}

func underscored(name string) string {
	return strings.ReplaceAll(name, ".", "_")
}

// nameOf returns the name that OpenTelemetry's exporter would give m.
func nameOf(m *metrics.Metric) string {
	name := underscored(m.Name) + map[string]string{"By": "_bytes", "s": "_seconds"}[m.Unit]
	if m.Kind == metrics.Counter {
		name += "_total"
	}
	return name
}

type collector struct {
	collect    func(metrics.Observe)
	descs      map[*metrics.Metric]*prometheus.Desc
	histograms map[*metrics.Metric]*prometheus.HistogramVec
}

// Describe implements prometheus.Collector.
func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
	for _, h := range c.histograms {
		h.Describe(descs)
	}
}

// Collect implements prometheus.Collector.
func (c *collector) Collect(samples chan<- prometheus.Metric) {
	c.collect(func(m *metrics.Metric, value float64, labels ...string) {
		kind := prometheus.GaugeValue
		if m.Kind == metrics.Counter {
			kind = prometheus.CounterValue
		}
		samples <- prometheus.MustNewConstMetric(c.descs[m], kind, value, labels...)
	})
	for _, h := range c.histograms {
		h.Collect(samples)
	}
}
