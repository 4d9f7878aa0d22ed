// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/table"
)

// peers remembers when each Lease was seen to change, from views and from the
// watch. Versions are only tested for equality, since they can go backwards.
type peers struct {
	*loop
	contact      *contact
	observations map[types.UID]*observation
	// longest is the longest lease duration that a bucket has stated.
	longest time.Duration
	// crashes counts, by pod, the buckets that ended without leaving.
	crashes map[string]crashes
}

// observation is the version of a Lease that was seen last.
type observation struct {
	lease *coordinationv1.Lease
	// report is nil unless the Lease is a bucket with one that can be read.
	report *table.Report
	// first is when the Lease was first seen, and changed when this version was, by the contact clock.
	first, changed time.Duration
	// recovered is when its report last showed a stale cache, by the same clock.
	recovered time.Duration
	// changedAt is changed in real time. renewed is set if another version came before.
	changedAt time.Time
	renewed   bool
	// advanced is set if that version had an earlier renew time, which after a restore of etcd it has not.
	advanced bool
	// watched is the last list that began before the watch brought this version.
	watched int
	// pod is its holder, also after fencing. crashed is set once that has counted against the pod.
	pod     string
	crashed bool
}

type crashes struct {
	count int
	last  time.Duration
}

// sameVersion compares the renew time too, since resource versions repeat after etcd is restored.
func sameVersion(a, b *coordinationv1.Lease) bool {
	return a.ResourceVersion == b.ResourceVersion && a.Spec.RenewTime.Equal(b.Spec.RenewTime)
}

// decode returns l's report. Most renewals repeat the last one.
func (p *peers) decode(l *coordinationv1.Lease) *table.Report {
	text, ok := l.Annotations[table.ReportAnnotation]
	if !ok {
		return nil
	}
	if o := p.observations[l.UID]; o != nil && o.lease.Annotations[table.ReportAnnotation] == text {
		return o.report
	}
	report, _ := table.DecodeReport(text)
	return report
}

// note records a version, and reports whether it shows more than a renewal.
func (p *peers) note(l *coordinationv1.Lease, report *table.Report) (o *observation, news bool) {
	o, known := p.observations[l.UID]
	switch {
	case !known:
		o, news = &observation{first: p.contact.now()}, true
		p.observations[l.UID] = o
	case sameVersion(o.lease, l):
		return o, false
	default:
		same := func(annotation string) bool { return o.lease.Annotations[annotation] == l.Annotations[annotation] }
		news = table.Holder(o.lease) != table.Holder(l) || !sameState(o.report, report) ||
			!same(table.TableAnnotation) || !same(table.SettlingAnnotation)
	}
	if o.report != nil && len(o.report.Stale) > 0 {
		o.recovered = p.contact.now()
	}
	o.advanced = known && o.lease.Spec.RenewTime.Before(l.Spec.RenewTime)
	o.lease, o.report, o.renewed = l, report, known
	o.changed, o.changedAt = p.contact.now(), p.Clock.Now()
	if holder := table.Holder(l); holder != "" && l.Labels[table.RoleLabel] == table.RoleBucket {
		o.pod, p.longest = holder, max(p.longest, table.Duration(l))
	}
	return o, news
}

func (p *peers) learn(v *view) {
	listed := make(map[types.UID]bool, len(p.observations))
	note := func(l *coordinationv1.Lease, report *table.Report) {
		listed[l.UID] = true
		if o := p.observations[l.UID]; o == nil || o.watched < v.number {
			p.note(l, report)
		}
	}
	if v.tableLease != nil {
		note(v.tableLease, nil)
	}
	for _, l := range v.guards {
		note(l, nil)
	}
	for _, b := range v.buckets {
		note(b.Lease, b.report)
	}
	maps.DeleteFunc(p.observations, func(uid types.UID, o *observation) bool { return !listed[uid] && o.watched < v.number })
	p.countCrashes(v)
}

// maxProbation is in lease durations. A pod's crashes are forgotten after twice as long with none.
const maxProbation = 16

// countCrashes counts a bucket that was fenced, or whose pod has made a newer one.
func (p *peers) countCrashes(v *view) {
	newest := map[string]time.Time{}
	for _, b := range v.buckets {
		if pod := table.Holder(b.Lease); pod != "" && b.Spec.AcquireTime != nil {
			newest[pod] = later(newest[pod], b.Spec.AcquireTime.Time)
		}
	}
	now := p.contact.now()
	for _, b := range v.buckets {
		o := p.of(b)
		replaced := b.Spec.AcquireTime != nil && b.Spec.AcquireTime.Time.Before(newest[o.pod])
		if o.pod != "" && !o.crashed && b.report != nil && !b.report.Leaving && (!b.held() || replaced) {
			o.crashed, p.crashes[o.pod] = true, crashes{p.crashes[o.pod].count + 1, now}
		}
	}
	maps.DeleteFunc(p.crashes, func(_ string, c crashes) bool { return now-c.last > 2*maxProbation*p.Timing.LeaseDuration })
}

// of returns the observation of a bucket in the latest view.
func (p *peers) of(b *bucket) *observation {
	return p.observations[b.UID]
}

// silence is how long b has gone unchanged.
func (p *peers) silence(b *bucket) time.Duration {
	return p.contact.now() - p.of(b).changed
}

// expiry is how long b must go unrenewed to be dead. Its own duration counts
// too, because replicas differ while a new one is being rolled out.
func (p *peers) expiry(b *bucket) time.Duration {
	return max(p.Timing.LeaseDuration, table.Duration(b.Lease))
}

// expired reports whether the very version that the view shows has stood for that long.
func (p *peers) expired(b *bucket) bool {
	o := p.of(b)
	return sameVersion(o.lease, b.Lease) && p.contact.passed(o.changed+p.expiry(b))
}

// fresh reports whether b may still be admitting keys.
func (p *peers) fresh(b *bucket) bool {
	return b.held() && p.silence(b) < withDrift(p.expiry(b))
}

// onProbation reports whether b's pod has crashed, and b is too young to show
// that it will last. That takes half a lease duration, and doubles with each crash.
func (p *peers) onProbation(b *bucket) bool {
	o := p.of(b)
	count := p.crashes[o.pod].count
	if count == 0 {
		return false
	}
	halves := min(1<<min(count-1, 16), 2*maxProbation)
	return !p.contact.passed(o.first + time.Duration(halves)*p.Timing.LeaseDuration/2)
}
