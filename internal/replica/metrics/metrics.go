// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package metrics reports through the OpenTelemetry meter provider that
// the program sets up. docs/operating.md lists the metrics. Their names are
// part of the public interface.
package metrics

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	resourceKey  = attribute.Key("kn.shard.resource")
	directionKey = attribute.Key("kn.shard.direction")
	modeKey      = attribute.Key("kn.shard.mode")
	shardKey     = attribute.Key("kn.shard.key")
	verbKey      = attribute.Key("kn.shard.verb")
	podKey       = attribute.Key("kn.shard.pod")
	causeKey     = attribute.Key("kn.shard.cause")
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

func (b *builder) fraction(name, unit, description string) metric.Float64Observable {
	i, err := b.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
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
	Key hashrange.Key
	// ByRange is set if the server filters by range.
	ByRange bool
	// Stale names the resources whose caches cannot catch up.
	Stale      []string
	ByResource map[string]shardcache.Stats
	Borrowed   map[string]table.Borrowed
	// Filtering has the worst mode among each resource's informers.
	Filtering map[string]filtering.Mode
}

// ObserveCaches reports what snapshot returns, until unregister is called.
func ObserveCaches(snapshot func() Caches) (unregister func(), err error) {
	b := newBuilder()
	objects := b.gauge("kn.shard.objects", "{object}", "Objects that this replica caches for its share")
	borrowedObjects := b.gauge("kn.shard.borrowed.objects", "{object}", "Objects that it caches beyond its share, because something has read them")
	borrowedBytes := b.gauge("kn.shard.borrowed", "By", "The estimated memory of those objects")
	borrowedWhole := b.gauge("kn.shard.borrowed.whole", "{state}", "1 if it has borrowed all of a resource")
	dropped := b.total("kn.shard.objects.dropped", "{object}", "Objects and events that the server sent and the client filtered out")
	notHeld := b.total("kn.shard.lookups.not_held", "{lookup}", "Lister calls outside this replica's share that got no answer")
	readThrough := b.total("kn.shard.lookups.read_through", "{lookup}", "Lister calls that were put to the API server")
	failed := b.total("kn.shard.lookups.failed", "{lookup}", "Attempts to answer a lister outside the share that the API server failed")
	key := b.gauge("kn.shard.key", "{state}", "1 for the shard key")
	byRange := b.gauge("kn.shard.server.filtering", "{state}", "1 if the API server can filter by range, and 0 if not")
	modes := b.gauge("kn.shard.filtering", "{state}", "1 for the way in which a resource is filtered: by range, by namespace or in the client")
	stale := b.gauge("kn.shard.cache.stale", "{state}", "1 if a sharded cache cannot catch up with the API server")
	undecodable := b.gauge("kn.shard.objects.undecodable", "{object}", "Objects that a sharded cache lacks because they cannot be decoded or transformed")
	return b.observe(func(o metric.Observer) {
		s := snapshot()
		o.ObserveInt64(byRange, oneIf(s.ByRange))
		o.ObserveInt64(key, 1, metric.WithAttributes(shardKey.String(string(s.Key))))
		for name, stats := range s.ByResource {
			resource := metric.WithAttributes(resourceKey.String(name))
			o.ObserveInt64(objects, stats.Objects, resource)
			o.ObserveInt64(borrowedObjects, int64(s.Borrowed[name].Objects), resource)
			o.ObserveInt64(borrowedBytes, s.Borrowed[name].Bytes, resource)
			o.ObserveInt64(borrowedWhole, oneIf(s.Borrowed[name].Whole), resource)
			o.ObserveInt64(dropped, stats.Dropped, resource)
			o.ObserveInt64(notHeld, stats.NotHeld, resource)
			o.ObserveInt64(readThrough, stats.ReadThrough, resource)
			o.ObserveInt64(failed, stats.FailedGets, resource, metric.WithAttributes(verbKey.String("get")))
			o.ObserveInt64(failed, stats.FailedLists, resource, metric.WithAttributes(verbKey.String("list")))
			o.ObserveInt64(undecodable, stats.Undecodable, resource)
			o.ObserveInt64(stale, oneIf(slices.Contains(s.Stale, name)), resource)
			for _, mode := range filtering.Modes {
				o.ObserveInt64(modes, oneIf(mode == s.Filtering[name]), resource, metric.WithAttributes(modeKey.String(string(mode))))
			}
		}
	})
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// Recorder records what the coordinator does.
type Recorder struct {
	handovers, fencings, failures metric.Int64Counter
	drain, sync                   metric.Float64Histogram
}

var (
	given  = metric.WithAttributes(directionKey.String("out"))
	gained = metric.WithAttributes(directionKey.String("in"))
)

// NewRecorder also reports what status returns, until unregister is called. The
// results are usable even with an error.
func NewRecorder(status func() protocol.Status) (r *Recorder, unregister func(), err error) {
	b := newBuilder()
	r = &Recorder{
		handovers: b.counter("kn.shard.handovers", "{handover}", "Handovers that this replica has drained for (out) or synced (in)"),
		fencings:  b.counter("kn.shard.fencings", "{fencing}", "Times that this replica found its bucket Lease fenced or deleted"),
		failures:  b.counter("kn.shard.renewal.failures", "{failure}", "Renewals of the bucket Lease that failed"),
		drain:     b.duration("kn.shard.drain.duration", "How long a handover waited for running reconciles"),
		sync:      b.duration("kn.shard.sync.duration", "How long the caches took to read gained rows"),
	}
	// A series that appears only with its first event shows no increase for it.
	ctx := context.Background()
	r.handovers.Add(ctx, 0, given)
	r.handovers.Add(ctx, 0, gained)
	r.fencings.Add(ctx, 0)
	r.failures.Add(ctx, 0)

	heldRows := b.gauge("kn.shard.rows", "{row}", "Rows of the table that this replica has")
	unownedRows := b.gauge("kn.shard.rows.unowned", "{row}", "Rows of the table that no live replica has, as this one last saw")
	waitingRows := b.gauge("kn.shard.rows.waiting", "{row}", "Rows whose keys are not being reconciled, by their pod and the cause, as this replica last saw")
	cutOff := b.gauge("kn.shard.cut_off", "{state}", "1 while this replica has no renewal within the renew deadline")
	work := b.fraction("kn.shard.busy_workers", "{worker}", "How many workers its reconciles have kept busy, on average over two lease durations")
	size := b.gauge("kn.shard.cached", "By", "The estimated memory of the objects in this replica's rows")
	capacity := b.gauge("kn.shard.capacity", "By", "How much memory its rows may take, or 0 with no limit")
	waiting := b.gauge("kn.shard.parked", "By", "The estimated memory of the objects that fit in no replica")
	needed := b.gauge("kn.shard.replicas.needed", "{replica}", "How many more replicas those objects need")
	unregister, err = b.observe(func(o metric.Observer) {
		s := status()
		o.ObserveInt64(heldRows, int64(s.Rows))
		o.ObserveInt64(unownedRows, int64(s.Unowned))
		for w, rows := range s.Waiting {
			o.ObserveInt64(waitingRows, int64(rows), metric.WithAttributes(podKey.String(w.Pod), causeKey.String(string(w.Cause))))
		}
		o.ObserveInt64(cutOff, oneIf(s.CutOff))
		o.ObserveFloat64(work, float64(s.Load.Work)/table.Worker)
		o.ObserveInt64(size, s.Load.Bytes)
		o.ObserveInt64(capacity, s.Capacity)
		o.ObserveInt64(waiting, s.Shortage.Bytes)
		o.ObserveInt64(needed, int64(s.Shortage.Replicas))
	})
	return r, unregister, err
}

// Drained implements protocol.Recorder.
func (r *Recorder) Drained(took time.Duration) {
	r.handovers.Add(context.Background(), 1, given)
	r.drain.Record(context.Background(), took.Seconds())
}

// Synced implements protocol.Recorder.
func (r *Recorder) Synced(took time.Duration) {
	r.handovers.Add(context.Background(), 1, gained)
	r.sync.Record(context.Background(), took.Seconds())
}

// Fenced implements protocol.Recorder.
func (r *Recorder) Fenced() {
	r.fencings.Add(context.Background(), 1)
}

// RenewalFailed implements protocol.Recorder.
func (r *Recorder) RenewalFailed() {
	r.failures.Add(context.Background(), 1)
}
