// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// tidy fences the buckets that have expired, deletes those that have ended, and replaces a table that is of no use.
func (m *Machine) tidy() {
	v := m.view
	if !v.hasTable() {
		m.replaceTable()
	}
	if m.identity.phase == unborn && !m.server.full {
		return
	}
	for _, b := range v.buckets {
		switch {
		case b.Name == m.identity.name || !m.mayWrite(b.Name):
		case b.held() && m.restart.spent(v, b):
			m.write(Update, withoutHolder(b.Lease), "fencing", nil)
		case b.held() && m.expired(b):
			// This fails if it was renewed after all, and otherwise no renewal can succeed again.
			m.write(Update, withoutHolder(b.Lease), "fencing", func(fenced *coordinationv1.Lease) {
				m.announceFencing(b)
				b.Lease = fenced // That saves the wait for a list.
			})
		case b.held() || v.shares[b.UID] != nil:
		// A row that is written for it from an older view is free at once while
		// the Lease exists, and would otherwise wait as for an absent one.
		case m.server.full || m.silence(b) >= m.cfg.Timing.period() && m.isSteward():
			m.write(Delete, b.Lease, "deleting", nil)
		}
	}
	if m.server.full && m.mayWriteTable() {
		m.vacate()
	}
}

// vacate takes ended buckets out of the table, so that they can be deleted to make room under a quota.
func (m *Machine) vacate() {
	next, changed := m.view.table, false
	for _, b := range m.view.buckets {
		if share := m.view.shares[b.UID]; share != nil && !b.held() {
			next = next.AssignAll(share, table.Released)
			changed = true
		}
	}
	if changed {
		m.writeTable(next, nil)
	}
}

// replaceTable creates a table that is missing, and deletes one that is nonsense.
func (m *Machine) replaceTable() {
	v, name := m.view, m.cfg.Component.TableName()
	if !m.mayWrite(name) {
		return
	}
	if l := v.tableLease; l != nil {
		m.write(Delete, l, "deleting the unreadable table in", func(*coordinationv1.Lease) {
			m.cfg.Log.Error("The table is unreadable; rebuilding it", "lease", name, "error", v.tableErr, "was", fmt.Sprintf("%.2000s", l.Annotations[table.TableAnnotation]))
		})
		return
	}
	// Replicas may still be admitting the rows of a table that was lost.
	owner := table.Unknown
	if v.firstInstall(m.firstTable) {
		owner = table.Nobody
	}
	l := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      m.cfg.Component.Labels(table.RoleTable),
		Annotations: map[string]string{table.TableAnnotation: m.withNamespaceKeys(table.New(m.cfg.Key, owner)).Encode()},
	}}
	m.write(Create, l, "creating the table in", func(*coordinationv1.Lease) {
		if owner == table.Unknown {
			m.cfg.Log.Warn("Re-created the missing table; its rows are assigned after one lease duration", "lease", name)
		}
	})
}
