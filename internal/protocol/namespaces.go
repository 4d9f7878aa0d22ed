// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file is about controllers whose keys are Namespaces. Those keys are cluster-scoped ones until the table
// names the controller, and then each goes with its namespace's objects. So they change owner as rows do:
// their owner drains them, and writes the table. A replica that would place them otherwise cannot read that table.

// clusterScoped is the hash of every cluster-scoped key, under the namespace key.
var clusterScoped = hashrange.Only("")

// withNamespaceKeys returns t with the controllers that every live replica is ready to divide.
func (m *Machine) withNamespaceKeys(t table.Table) table.Table {
	for _, name := range m.cfg.NamespaceKeys {
		unready := func(b *bucket) bool {
			return b.held() && (b.report == nil || !slices.Contains(b.report.NamespaceKeys, name))
		}
		if !slices.Contains(t.NamespaceKeys, name) && !slices.ContainsFunc(m.view.buckets, unready) {
			t.NamespaceKeys = append(slices.Clip(t.NamespaceKeys), name)
		}
	}
	return t
}

// mayDivide reports whether this replica has keys that are ready to go with their namespaces.
func (m *Machine) mayDivide() bool {
	t := m.view.table
	return len(m.withNamespaceKeys(t).NamespaceKeys) > len(t.NamespaceKeys) && m.rows().Minus(m.holding.withheld).Covers(clusterScoped)
}

// divide is for when the cluster-scoped keys have drained. If it has nothing to add after all, it still ends the doubt about an earlier write.
func (m *Machine) divide() {
	old, next := m.view.table, m.withNamespaceKeys(m.view.table)
	m.writeMove(next, func(*coordinationv1.Lease) {
		if added := next.NamespaceKeys[len(old.NamespaceKeys):]; len(added) > 0 {
			m.cfg.Log.Info("Keys that are Namespaces now go with their namespaces", "controllers", added, "epoch", old.Epoch+1)
		}
	})
}
