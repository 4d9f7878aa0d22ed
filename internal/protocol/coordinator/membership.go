// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/table"
)

// membership keeps this replica in the component, and knows which others are in
// it and fit for rows. It needs nothing from the other parts but the report.
type membership struct {
	*loop
	reader   *reader
	identity *identity
	contact  *contact
	peers    *peers
	rollCall *rollCall
	program  *program
	// firstTable is the UID of the first table that the process saw.
	firstTable types.UID
}

// newMembership has learn called with each view.
func newMembership(l *loop, learn func(*view)) *membership {
	m := &membership{loop: l, contact: &contact{loop: l}}
	m.peers = &peers{loop: l, contact: m.contact, observations: map[types.UID]*observation{}, crashes: map[string]crashes{}}
	m.reader = &reader{loop: l, decode: m.peers.decode, learn: learn}
	m.rollCall = &rollCall{loop: l, reader: m.reader, peers: m.peers, heard: 1}
	m.program = newProgram(l, m.peers)
	m.newIdentity()
	return m
}

func (m *membership) newIdentity() {
	m.identity = &identity{loop: m.loop, reader: m.reader, name: m.Component.BucketName(m.NewSuffix())}
	m.rollCall.end()
}

// learn reports whether v shows that the identity has ended.
func (m *membership) learn(v *view) (ended bool) {
	if v.tableLease != nil && m.firstTable == "" {
		m.firstTable = v.tableLease.UID
	}
	id := m.identity
	renewed, ended := id.learn(v)
	switch {
	case renewed:
		m.contact.noteRenewal()
		m.recovered()
	case ended && id.releasing:
		m.Log.Info("Released the bucket Lease", "bucket", id.name)
	case ended && id.lease != nil:
		m.Log.Warn("The bucket Lease was fenced or deleted; cancelling reconciles and dropping every row", "bucket", id.name)
		m.Recorder.Fenced()
		m.announceFenced(id.name)
	}
	if ended {
		// Whoever fenced the Lease may be about to write the table, so this
		// identity must never own a row again.
		m.newIdentity()
	}
	m.peers.learn(v)
	for _, b := range v.buckets {
		m.hear(b.report)
	}
	m.program.warnOfDifferences(v)
	return ended
}

// observe takes an event from the watch, and reports whether it calls for a step.
func (m *membership) observe(l *coordinationv1.Lease, deleted bool) bool {
	if deleted {
		m.reader.refresh(0)
		return true
	}
	report := m.peers.decode(l)
	o, news := m.peers.note(l, report)
	o.watched = m.reader.begun
	// A list follows each of this replica's own renewals in any case.
	if news = news && (l.UID != m.identity.uid() || table.Holder(l) != m.Pod); news {
		m.reader.refresh(0)
	}
	return m.hear(report) || news || m.rollCall.number != 0
}

// hear reports whether a peer's report has a roll call to answer.
func (m *membership) hear(report *table.Report) bool {
	if report == nil || report.RollCall <= m.rollCall.heard {
		return false
	}
	m.rollCall.heard = report.RollCall
	return true
}

// own returns this replica's bucket in v, or nil if it has not joined.
func (m *membership) own(v *view) *bucket {
	return v.bucket(m.identity.uid())
}

// staying reports whether b seems alive, and means to remain.
func (m *membership) staying(b *bucket) bool {
	return m.peers.fresh(b) && b.report != nil && !b.report.Leaving && !m.program.stranger(b)
}

// willing reports whether b could admit rows, if there is no better place.
func (m *membership) willing(b *bucket) bool {
	return m.staying(b) && !b.report.Joining
}

// able reports whether b is a good place for rows.
func (m *membership) able(b *bucket) bool {
	return m.willing(b) && !b.report.BackingOff && len(b.report.Stale) == 0 && !m.peers.onProbation(b)
}

// takers returns the replicas for rows that must go somewhere: of those that
// pass filter and answer a roll call, the able ones if there are any. It is not
// done until a later step if that call is still open.
func (m *membership) takers(v *view, filter func(*bucket) bool) (takers []balance.Member, done bool) {
	present := m.rollCall.take(m.identity, func(b *bucket) bool { return m.willing(b) && filter(b) })
	if present == nil {
		return nil, false
	}
	if able := v.members(func(b *bucket) bool { return present(b) && m.able(b) }); len(able) > 0 {
		return able, true
	}
	return v.members(present), true
}

// isFirst picks one replica for chores that any could do.
func (m *membership) isFirst(v *view) bool {
	i := slices.IndexFunc(v.buckets, m.staying)
	return i >= 0 && v.buckets[i].UID == m.identity.uid()
}
