// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package metrics

import (
	"sync/atomic"
	"time"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/table"
)

// Recorder records what the coordinator does.
type Recorder struct {
	given, gained, fencings, peersFenced, failures atomic.Int64

	drain, sync *Metric
	record      Observe
}

// NewRecorder also reports what status and backlog return, until unregister is called. The
// results are usable even with an error.
func NewRecorder(e Exporter, status func() (s protocol.Status, started bool), backlog func() table.Backlog) (r *Recorder, unregister func(), err error) {
	var all set
	r = &Recorder{
		drain: all.add(Histogram, "kn.shard.drain.duration", "s", "How long a handover waited for running reconciles"),
		sync:  all.add(Histogram, "kn.shard.sync.duration", "s", "How long the caches took to read gained rows"),
	}
	handovers := all.add(Counter, "kn.shard.handovers", "{handover}", "Handovers that this replica has drained for (out) or synced (in)", directionLabel)
	fencings := all.add(Counter, "kn.shard.fencings", "{fencing}", "Times that this replica found its bucket Lease fenced or deleted")
	peersFenced := all.add(Counter, "kn.shard.peers_fenced", "{fencing}", "Times that this replica fenced another, whose Lease had expired")
	failures := all.add(Counter, "kn.shard.renewal.failures", "{failure}", "Renewals of the bucket Lease that failed")
	joined := all.add(Gauge, "kn.shard.joined", "{state}", "1 once this replica has joined the others")
	heldRows := all.add(Gauge, "kn.shard.rows", "{row}", "Rows of the table that this replica has")
	unownedRows := all.add(Gauge, "kn.shard.rows.unowned", "{row}", "Rows of the table that no live replica has, as this one last saw")
	waitingRows := all.add(Gauge, "kn.shard.rows.waiting", "{row}", "Rows whose keys are not being reconciled, by their pod and the cause, as this replica last saw", podLabel, causeLabel)
	cutOff := all.add(Gauge, "kn.shard.cut_off", "{state}", "1 while this replica has no renewal within the renew deadline")
	work := all.add(Fraction, "kn.shard.busy_workers", "{worker}", "How many workers its reconciles have kept busy, on average over two lease durations")
	strain := all.add(Fraction, "kn.shard.strain", "{replica}", "How near it has been to the limit of its workers or of a client's rate, from 0 to 1")
	queued := all.add(Gauge, "kn.shard.backlog", "{key}", "Keys that wait for a worker of this replica")
	wait := all.add(Fraction, "kn.shard.backlog.wait", "s", "How long the oldest of them has waited")
	wanted := all.add(Gauge, "kn.shard.replicas.wanted", "{replica}", "How many replicas in all the memory and the work call for")
	size := all.add(Gauge, "kn.shard.cached", "By", "The estimated memory of the objects in this replica's rows")
	capacity := all.add(Gauge, "kn.shard.capacity", "By", "How much memory its rows may take, or 0 with no limit")
	waiting := all.add(Gauge, "kn.shard.parked", "By", "The estimated memory of the objects that fit in no replica")
	needed := all.add(Gauge, "kn.shard.replicas.needed", "{replica}", "How many more replicas those objects need")
	r.record, unregister, err = e.Export(all, func(observe Observe) {
		observe(handovers, float64(r.given.Load()), "out")
		observe(handovers, float64(r.gained.Load()), "in")
		observe(fencings, float64(r.fencings.Load()))
		observe(peersFenced, float64(r.peersFenced.Load()))
		observe(failures, float64(r.failures.Load()))
		s, started := status()
		observe(joined, oneIf(s.Joined))
		if !started {
			return
		}
		observe(heldRows, float64(s.Rows))
		observe(unownedRows, float64(s.Unowned))
		for w, rows := range s.Waiting {
			observe(waitingRows, float64(rows), w.Pod, string(w.Cause))
		}
		observe(cutOff, oneIf(s.CutOff))
		observe(work, float64(s.Load.Work)/table.Worker)
		observe(strain, float64(s.Strain)/table.Saturated)
		b := backlog()
		observe(queued, float64(b.Keys))
		observe(wait, b.Wait.Duration().Seconds())
		if s.Demand.Replicas > 0 {
			observe(wanted, float64(s.Demand.Replicas))
		}
		observe(size, float64(s.Load.Bytes))
		observe(capacity, float64(s.Capacity))
		observe(waiting, float64(s.Shortage.Bytes))
		observe(needed, float64(s.Shortage.Replicas))
	})
	return r, unregister, err
}

// Drained implements protocol.Recorder.
func (r *Recorder) Drained(took time.Duration) {
	r.given.Add(1)
	r.record(r.drain, took.Seconds())
}

// Synced implements protocol.Recorder.
func (r *Recorder) Synced(took time.Duration) {
	r.gained.Add(1)
	r.record(r.sync, took.Seconds())
}

// Fenced implements protocol.Recorder.
func (r *Recorder) Fenced() {
	r.fencings.Add(1)
}

// FencedPeer implements protocol.Recorder.
func (r *Recorder) FencedPeer() {
	r.peersFenced.Add(1)
}

// RenewalFailed implements protocol.Recorder.
func (r *Recorder) RenewalFailed() {
	r.failures.Add(1)
}
