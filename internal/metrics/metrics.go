// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package metrics reports through the OpenTelemetry meter provider that
// sharedmain sets up. docs/operating.md lists the metrics. Their names are
// part of the public interface.
package metrics

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/knshard/knshard/internal/shardcache"
)

const (
	resourceKey  = attribute.Key("kn.shard.resource")
	directionKey = attribute.Key("kn.shard.direction")
)

// builder makes instruments, and collects the errors.
type builder struct {
	meter       metric.Meter
	observables []metric.Observable
	errs        []error
}

func newBuilder() *builder {
	return &builder{meter: otel.Meter("github.com/knshard/knshard")}
}

func (b *builder) gauge(name, unit, description string) metric.Int64Observable {
	i, err := b.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.observables, b.errs = append(b.observables, i), append(b.errs, err)
	return i
}

func (b *builder) total(name, unit, description string) metric.Int64Observable {
	i, err := b.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.observables, b.errs = append(b.observables, i), append(b.errs, err)
	return i
}

func (b *builder) counter(name, unit, description string) metric.Int64Counter {
	i, err := b.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.errs = append(b.errs, err)
	return i
}

func (b *builder) duration(name, description string) metric.Float64Histogram {
	i, err := b.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120))
	b.errs = append(b.errs, err)
	return i
}

func (b *builder) observe(callback func(metric.Observer)) (unregister func(), err error) {
	registration, err := b.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		callback(o)
		return nil
	}, b.observables...)
	return func() {
		if registration != nil {
			_ = registration.Unregister()
		}
	}, errors.Join(append(b.errs, err)...)
}

// Caches is the state of a process's sharded informers.
type Caches struct {
	Fallback   bool
	ByResource map[string]shardcache.Stats
}

// ObserveCaches reports what snapshot returns, until unregister is called.
func ObserveCaches(snapshot func() Caches) (unregister func(), err error) {
	b := newBuilder()
	objects := b.gauge("kn.shard.objects", "{object}", "Objects in this replica's sharded caches")
	dropped := b.total("kn.shard.objects.dropped", "{object}", "Objects and events that the server sent and the client filtered out")
	notHeld := b.total("kn.shard.lookups.not_held", "{lookup}", "Lister calls for a namespace that this replica does not hold")
	filtering := b.gauge("kn.shard.server.filtering", "{state}", "1 if the API server filters by shard, 0 in fallback")
	return b.observe(func(o metric.Observer) {
		s := snapshot()
		if s.Fallback {
			o.ObserveInt64(filtering, 0)
		} else {
			o.ObserveInt64(filtering, 1)
		}
		for name, stats := range s.ByResource {
			resource := metric.WithAttributes(resourceKey.String(name))
			o.ObserveInt64(objects, stats.Objects, resource)
			o.ObserveInt64(dropped, stats.Dropped, resource)
			o.ObserveInt64(notHeld, stats.NotHeld, resource)
		}
	})
}

// Leases records what the lease loop does.
type Leases struct {
	handovers, fencings, failures metric.Int64Counter
	drain, sync                   metric.Float64Histogram
}

var (
	given  = metric.WithAttributes(directionKey.String("out"))
	gained = metric.WithAttributes(directionKey.String("in"))
)

// ObserveLeases reports what rows returns, until unregister is called. The
// results are usable even with an error.
func ObserveLeases(rows func() (held, unowned int)) (l *Leases, unregister func(), err error) {
	b := newBuilder()
	l = &Leases{
		handovers: b.counter("kn.shard.handovers", "{handover}", "Handovers that this replica has drained for (out) or synced (in)"),
		fencings:  b.counter("kn.shard.fencings", "{fencing}", "Times that this replica found its bucket Lease fenced or deleted"),
		failures:  b.counter("kn.shard.renewal.failures", "{failure}", "Renewals of the bucket Lease that failed"),
		drain:     b.duration("kn.shard.drain.duration", "How long a handover waited for running reconciles"),
		sync:      b.duration("kn.shard.sync.duration", "How long the caches took to read gained rows"),
	}
	// A series that appears only with its first event shows no increase for it.
	ctx := context.Background()
	l.handovers.Add(ctx, 0, given)
	l.handovers.Add(ctx, 0, gained)
	l.fencings.Add(ctx, 0)
	l.failures.Add(ctx, 0)

	heldRows := b.gauge("kn.shard.rows", "{row}", "Rows of the table that this replica has")
	unownedRows := b.gauge("kn.shard.rows.unowned", "{row}", "Rows of the table that no live replica has, as this one last saw")
	unregister, err = b.observe(func(o metric.Observer) {
		held, unowned := rows()
		o.ObserveInt64(heldRows, int64(held))
		o.ObserveInt64(unownedRows, int64(unowned))
	})
	return l, unregister, err
}

// Drained implements part of lease.Listener.
func (l *Leases) Drained(took time.Duration) {
	l.handovers.Add(context.Background(), 1, given)
	l.drain.Record(context.Background(), took.Seconds())
}

// Filled implements part of lease.Listener.
func (l *Leases) Filled(took time.Duration) {
	l.handovers.Add(context.Background(), 1, gained)
	l.sync.Record(context.Background(), took.Seconds())
}

// Fenced implements part of lease.Listener.
func (l *Leases) Fenced() {
	l.fencings.Add(context.Background(), 1)
}

// RenewalFailed implements part of lease.Listener.
func (l *Leases) RenewalFailed() {
	l.failures.Add(context.Background(), 1)
}
