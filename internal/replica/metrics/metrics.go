// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package metrics says what a replica measures. An adapter's [Exporter] hands that to its framework.
// docs/operating.md lists the metrics. Their names are part of the public interface.
package metrics

// Kind is how a Metric's values are to be read.
type Kind int

// The kinds. Only a Fraction and a Histogram have values that are not whole numbers.
const (
	Gauge Kind = iota
	Fraction
	Counter
	Histogram
)

// Metric describes one, in OpenTelemetry's spelling.
type Metric struct {
	Kind                    Kind
	Name, Unit, Description string
	Labels                  []string
}

// Buckets are the bounds of every Histogram, in seconds.
var Buckets = []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120}

// Observe takes one sample, with a value for each of the Metric's labels.
type Observe func(m *Metric, value float64, labels ...string)

// Exporter publishes metrics.
type Exporter interface {
	// Export has collect called at each scrape, and gives Histograms their values through record,
	// until unregister is called. Both results are usable even with an error.
	Export(all []*Metric, collect func(Observe)) (record Observe, unregister func(), err error)
}

const (
	resourceLabel  = "kn.shard.resource"
	directionLabel = "kn.shard.direction"
	modeLabel      = "kn.shard.mode"
	keyLabel       = "kn.shard.key"
	verbLabel      = "kn.shard.verb"
	podLabel       = "kn.shard.pod"
	causeLabel     = "kn.shard.cause"
)

// set collects the metrics that are exported together.
type set []*Metric

func (s *set) add(kind Kind, name, unit, description string, labels ...string) *Metric {
	m := &Metric{kind, name, unit, description, labels}
	*s = append(*s, m)
	return m
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
