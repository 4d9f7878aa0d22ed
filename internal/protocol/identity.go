// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/table"
)

// standing is the phase of an identity. It only goes forward.
type standing int

const (
	// unborn is until a view has shown the bucket.
	unborn standing = iota
	// joining is until the replica could admit rows, if stock did not stand in the way.
	joining
	member
	// releasing is from when it gives the bucket up.
	releasing
)

// identity is this replica's bucket Lease, from its creation until it is
// fenced or released. A replica that rejoins does so under a new identity.
type identity struct {
	phase standing
	// name is chosen before the Lease is created, to find it if the reply is lost.
	name string
	// lease is the latest version known, published the report in it, and renewed when it was sent.
	lease     *coordinationv1.Lease
	published *table.Report
	renewed   time.Time
	// sent are the times of the renewals that no view has shown yet.
	sent []time.Time
	// until is when the last renewal that a view has shown runs out.
	until time.Time

	// notBefore holds the next renewal back, while one is in flight or after it failed.
	notBefore time.Time
	// replied is the last list that began before the last reply to a renewal.
	replied int
	// conflicted is set from a conflict until a view shows the version to renew.
	conflicted bool
}

func (id *identity) uid() types.UID {
	if id.lease == nil {
		return ""
	}
	return id.lease.UID
}

// learnIdentity looks for the bucket in the view, and reports whether the identity has ended.
func (m *Machine) learnIdentity() (ended bool) {
	id, v := &m.identity, m.view
	i := slices.IndexFunc(v.buckets, func(b *bucket) bool { return b.Name == id.name })
	if i < 0 && id.phase == unborn {
		return false
	}
	if i < 0 || table.Holder(v.buckets[i].Lease) != m.cfg.Pod || id.phase != unborn && v.buckets[i].UID != id.uid() {
		m.endIdentity()
		return true
	}
	b := v.buckets[i]
	if id.phase == unborn {
		id.phase = joining
		m.cfg.Log.Info("Joined", "bucket", b.Name)
	}
	if v.number > id.replied {
		id.lease = b.Lease
		id.published = b.report
		id.conflicted = false
	}
	m.ready = m.ready || b.report != nil && !b.report.Joining
	m.confirmRenewal(b)
	return false
}

// confirmRenewal goes by the view, and not by the reply: it also shows the table as it was after the renewal.
func (m *Machine) confirmRenewal(b *bucket) {
	id := &m.identity
	i := slices.IndexFunc(id.sent, func(t time.Time) bool {
		return b.Spec.RenewTime != nil && t.UnixMicro() == b.Spec.RenewTime.UnixMicro()
	})
	if i < 0 {
		return
	}
	sent := id.sent[i]
	id.sent = id.sent[i+1:]
	id.renewed = later(id.renewed, sent)
	// Until the Lease says that a table exists, a newcomer could take its loss for a first install.
	if b.report != nil && b.report.FirstTable != "" {
		id.until = sent.Add(m.cfg.Timing.validity())
	}
	m.noteContact()
	if m.server.failing && !m.server.full {
		m.server.failing = false
		m.cfg.Log.Info("Requests for Leases succeed again")
	}
	m.server.full = false
}

// endIdentity takes a new one. Whoever fenced the old may be about to write the table, so that must never own a row again.
func (m *Machine) endIdentity() {
	switch id := &m.identity; id.phase {
	case releasing:
		m.cfg.Log.Info("Released the bucket Lease", "bucket", id.name)
	case joining, member:
		m.announceFenced(id.name)
	}
	m.identity = identity{name: m.cfg.Component.BucketName(m.cfg.NewSuffix())}
}

// join creates the bucket, and beside it the table if there is none.
func (m *Machine) join() {
	if m.rival() != nil {
		return
	}
	if m.mayWrite(m.identity.name) {
		l := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: m.identity.name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(m.cfg.Pod), AcquireTime: new(metav1.NewMicroTime(m.now))},
		}
		m.write(Create, m.stamp(l, m.report()), "creating", nil)
	}
	m.tidy()
}

func (m *Machine) prove() {
	if m.identity.phase == joining && m.firstTable != "" && m.guardsResolved() {
		m.identity.phase = member
	}
}

// renew does so if it is time, or if the report has news.
func (m *Machine) renew() {
	id := &m.identity
	// A replica that can renew but not list would keep rows that it cannot admit.
	if !m.informed() || id.phase == unborn || id.phase == releasing || id.conflicted || !m.reached(id.notBefore) {
		return
	}
	report := m.report()
	// Rows that are arriving will change the report again, as soon as a list has shown them.
	news := !sameNews(id.published, report) && m.taking.arriving.Empty()
	if !news && !m.reached(id.renewed.Add(m.cfg.Timing.period())) {
		return
	}
	m.addLoad(report)
	id.notBefore = m.now.Add(m.patience())
	alone := len(id.sent) == 0
	// The UID in the Lease keeps an update from re-creating one that was deleted.
	request := Request{Verb: Update, Lease: m.stamp(id.lease.DeepCopy(), report), what: "renewing Lease " + id.name}
	m.send(request, func(r Reply) {
		if r.Err != nil && (alone || !raced(r.Err)) {
			m.cfg.Recorder.RenewalFailed()
		}
		m.renewed(r, report)
	})
}

func (m *Machine) renewed(r Reply, report *table.Report) {
	id := &m.identity
	switch {
	case r.Request.Lease.Name != id.name || r.Request.began.Before(id.renewed):
		return // A later renewal has overtaken it.
	case r.Err != nil && !raced(r.Err):
		m.failed(r)
		id.notBefore = m.now.Add(m.cfg.Timing.errorPause())
		return
	case r.Err == nil:
		id.lease = r.Lease
		id.published = report
		id.renewed = r.Request.began
	}
	id.notBefore = time.Time{}
	id.replied = m.lists.begun
	id.conflicted = r.Err != nil
	m.refresh(0)
}

// stamp makes l a renewal. Its time is what identifies it in a view.
func (m *Machine) stamp(l *coordinationv1.Lease, report *table.Report) *coordinationv1.Lease {
	id := &m.identity
	id.sent = slices.DeleteFunc(id.sent, func(t time.Time) bool { return m.now.Sub(t) > m.cfg.Timing.validity() })
	id.sent = append(id.sent, m.now)
	l.Labels = labels.Merge(l.Labels, m.cfg.Component.Labels(table.RoleBucket))
	// One empty entry clears these, which would be a third of every renewal's traffic.
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	if m.cfg.Describe != nil {
		m.cfg.Describe(report)
	}
	metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.ReportAnnotation, report.Encode())
	l.Spec.LeaseDurationSeconds = seconds(m.cfg.Timing.LeaseDuration)
	l.Spec.RenewTime = new(metav1.NewMicroTime(m.now))
	return l
}

// release gives the bucket up for good. Nothing may be admitted or running.
func (m *Machine) release() {
	id := &m.identity
	id.phase = releasing
	if m.mayWrite(id.name) {
		m.write(Update, withoutHolder(id.lease), "releasing", nil)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
