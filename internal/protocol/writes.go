// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// write is the last attempt on one Lease that was decided from a view. It keeps the same view from leading to another.
type write struct {
	// overdue is when to stop waiting for the reply. It is zero with none awaited.
	overdue time.Time
	// after is the last list that may not show what became of it.
	after int
}

// mayWrite reports whether the view is newer than the last attempt on a Lease.
func (m *Machine) mayWrite(name string) bool {
	w := m.writes[name]
	return w.overdue.IsZero() && m.view.number > w.after
}

// write asks for a list after the reply, and calls succeeded, unless that is nil, if the reply says so. Otherwise the write
// may still succeed: even a conflict can be with the client's own retry.
func (m *Machine) write(verb Verb, l *coordinationv1.Lease, doing string, succeeded func(*coordinationv1.Lease)) {
	m.writes[l.Name] = write{overdue: m.now.Add(m.patience())}
	m.send(Request{Verb: verb, Lease: l, what: doing + " Lease " + l.Name}, func(r Reply) {
		m.writes[l.Name] = write{after: m.lists.begun}
		switch {
		case r.Err != nil && !raced(r.Err):
			m.failed(r)
			m.refresh(m.cfg.Timing.errorPause())
			return
		case r.Err == nil && succeeded != nil:
			succeeded(r.Lease)
		}
		if !m.mayWrite(l.Name) {
			m.refresh(0)
		}
	})
}

func (m *Machine) expireWrites() {
	for name, w := range m.writes {
		switch {
		case m.mayWrite(name):
			delete(m.writes, name)
		case !w.overdue.IsZero() && m.reached(w.overdue):
			m.writes[name] = write{after: m.lists.begun}
			m.refresh(0)
		}
	}
}

// mayWriteTable reports whether the view has a table that writeTable may replace.
func (m *Machine) mayWriteTable() bool {
	return m.informed() && m.view.hasTable() && m.mayWrite(m.view.tableLease.Name)
}

// writeTable replaces the view's table by compare-and-swap. This is the one place where a range changes owner.
func (m *Machine) writeTable(next table.Table, succeeded func(*coordinationv1.Lease)) {
	next.Epoch = m.view.table.Epoch + 1
	l := m.view.tableLease.DeepCopy()
	l.Annotations[table.TableAnnotation] = next.Encode()
	m.write(Update, l, "writing the table in", succeeded)
}

// withoutHolder returns l as it is when fenced or released.
func withoutHolder(l *coordinationv1.Lease) *coordinationv1.Lease {
	l = l.DeepCopy()
	l.Spec.HolderIdentity = nil
	return l
}
