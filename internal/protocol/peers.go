// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/table"
)

// peers remembers when each Lease was seen to change, from views and from the
// watch. Versions are only tested for equality, since they can go backwards.
type peers struct {
	seen map[types.UID]*observation
	// longest is the longest lease duration that a bucket has stated.
	longest time.Duration
	// crashes counts, by pod, the buckets that ended without leaving.
	crashes map[string]crashes
}

// observation is the version of a Lease that was seen last. Its durations are readings of the contact clock.
type observation struct {
	lease *coordinationv1.Lease
	// report is nil unless the Lease is a bucket with one that can be read.
	report *table.Report
	// first is when the Lease was first seen, and changed when this version was. changedAt is that in real time.
	first, changed time.Duration
	changedAt      time.Time
	// renewed is set if another version came before, and advanced if that had an earlier renew time, as it has not after a restore of etcd.
	renewed, advanced bool
	// watched is the last list that began before the watch brought this version.
	watched int

	// recovered is when its report last showed a stale cache.
	recovered time.Duration
	// excused is until when it does not count as late, because it was late and came back.
	excused time.Duration
	// deaf is set if it has left an offer unanswered since this version.
	deaf bool
	// differs is set once its controllers have been logged as other than this replica's.
	differs bool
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
	if o := p.seen[l.UID]; o != nil && o.lease.Annotations[table.ReportAnnotation] == text {
		return o.report
	}
	report, _ := table.DecodeReport(text)
	return report
}

// Observe takes an event from a watch with Output.Selector, and reports whether
// it calls for a Tick. The watch may lag, so it decides nothing about who owns a range.
func (m *Machine) Observe(now time.Time, l *coordinationv1.Lease, deleted bool) bool {
	_, isGuard := slices.BinarySearch(m.cfg.Guards, l.Name)
	if !isGuard && l.Labels[table.ComponentLabel] != string(m.cfg.Component) {
		return false
	}
	m.now = now
	wasDeaf := m.peers.seen[l.UID] != nil && m.peers.seen[l.UID].deaf
	if !deleted {
		news := m.note(l, m.peers.decode(l))
		m.peers.seen[l.UID].watched = m.lists.begun
		// A list follows each of this replica's own renewals in any case.
		if !news || l.UID == m.identity.uid() && table.Holder(l) == m.cfg.Pod {
			return wasDeaf
		}
	}
	if m.canIgnore(l, deleted) {
		return wasDeaf
	}
	m.refresh(0)
	return true
}

// note records a version, and reports whether it shows more than a renewal.
func (m *Machine) note(l *coordinationv1.Lease, report *table.Report) (news bool) {
	now := m.contact.at(m.now)
	o, known := m.peers.seen[l.UID]
	switch {
	case !known:
		o = &observation{first: now}
		m.peers.seen[l.UID] = o
		news = true
	case sameVersion(o.lease, l):
		return false
	default:
		same := func(annotation string) bool { return o.lease.Annotations[annotation] == l.Annotations[annotation] }
		news = table.Holder(o.lease) != table.Holder(l) || !sameNews(o.report, report) || !same(table.TableAnnotation) || !same(table.SettlingAnnotation)
		if m.late(&bucket{o.lease, o.report}) {
			o.excused = now + forgetAfter*m.cfg.Timing.LeaseDuration
			news = true
		}
	}
	if o.report != nil && len(o.report.Stale) > 0 {
		o.recovered = now
	}
	o.advanced = known && o.lease.Spec.RenewTime.Before(l.Spec.RenewTime)
	o.renewed = known
	o.lease = l
	o.report = report
	o.changed = now
	o.changedAt = m.now
	o.deaf = false
	if holder := table.Holder(l); holder != "" && l.Labels[table.RoleLabel] == table.RoleBucket {
		o.pod = holder
		m.peers.longest = max(m.peers.longest, table.Duration(l))
	}
	return news
}

func (m *Machine) learnPeers() {
	v, listed := m.view, make(map[types.UID]bool, len(m.peers.seen))
	note := func(l *coordinationv1.Lease, report *table.Report) {
		listed[l.UID] = true
		if o := m.peers.seen[l.UID]; o == nil || o.watched < v.number {
			m.note(l, report)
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
	maps.DeleteFunc(m.peers.seen, func(uid types.UID, o *observation) bool { return !listed[uid] && o.watched < v.number })
	m.countCrashes()
}

// countCrashes counts a bucket that was fenced, or whose pod has made a newer one.
func (m *Machine) countCrashes() {
	newest := map[string]time.Time{}
	for _, b := range m.view.buckets {
		if pod := table.Holder(b.Lease); pod != "" && b.Spec.AcquireTime != nil {
			newest[pod] = later(newest[pod], b.Spec.AcquireTime.Time)
		}
	}
	p, now := &m.peers, m.contact.at(m.now)
	for _, b := range m.view.buckets {
		o := p.seen[b.UID]
		replaced := b.Spec.AcquireTime != nil && b.Spec.AcquireTime.Time.Before(newest[o.pod])
		if o.pod != "" && !o.crashed && b.report != nil && !b.report.Leaving && (!b.held() || replaced) {
			o.crashed = true
			p.crashes[o.pod] = crashes{p.crashes[o.pod].count + 1, now}
		}
	}
	maps.DeleteFunc(p.crashes, func(_ string, c crashes) bool { return now-c.last > maxWait*m.cfg.Timing.LeaseDuration })
}
