// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/knshard/knshard/internal/replica/metrics"
)

// exporter reports through the OpenTelemetry meter provider that sharedmain sets up.
type exporter struct{}

// Export implements metrics.Exporter.
func (exporter) Export(all []*metrics.Metric, collect func(metrics.Observe)) (metrics.Observe, func(), error) {
	meter := otel.Meter("github.com/knshard/knshard")
	histograms := map[*metrics.Metric]metric.Float64Histogram{}
	instruments := map[*metrics.Metric]metric.Observable{}
	var errs []error
	for _, m := range all {
		unit, description := metric.WithUnit(m.Unit), metric.WithDescription(m.Description)
		var err error
		switch m.Kind {
		case metrics.Gauge:
			instruments[m], err = meter.Int64ObservableGauge(m.Name, unit, description)
		case metrics.Fraction:
			instruments[m], err = meter.Float64ObservableGauge(m.Name, unit, description)
		case metrics.Counter:
			instruments[m], err = meter.Int64ObservableCounter(m.Name, unit, description)
		case metrics.Histogram:
			histograms[m], err = meter.Float64Histogram(m.Name, unit, description, metric.WithExplicitBucketBoundaries(metrics.Buckets...))
		}
		errs = append(errs, err)
	}

	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		collect(func(m *metrics.Metric, value float64, labels ...string) {
			if m.Kind == metrics.Fraction {
				o.ObserveFloat64(instruments[m].(metric.Float64Observable), value, attributes(m, labels))
			} else {
				o.ObserveInt64(instruments[m].(metric.Int64Observable), int64(value), attributes(m, labels))
			}
		})
		return nil
	}, slices.Collect(maps.Values(instruments))...)

	record := func(m *metrics.Metric, value float64, labels ...string) {
		histograms[m].Record(context.Background(), value, attributes(m, labels))
	}
	unregister := func() {
		if registration != nil {
			_ = registration.Unregister()
		}
	}
	return record, unregister, errors.Join(append(errs, err)...)
}

func attributes(m *metrics.Metric, values []string) metric.MeasurementOption {
	pairs := make([]attribute.KeyValue, len(values))
	for i, value := range values {
		pairs[i] = attribute.String(m.Labels[i], value)
	}
	return metric.WithAttributes(pairs...)
}
