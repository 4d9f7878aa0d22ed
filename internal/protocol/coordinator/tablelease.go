// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// tableLease writes the table, once for each view at most.
type tableLease struct {
	*loop
	membership *membership
	pending    write
}

// free reports whether the latest view may be used for a write.
func (t *tableLease) free() bool {
	return t.membership.reader.free(&t.pending)
}

// write replaces the table in v by compare-and-swap. This is the one place where
// a range changes owner. written is called if the reply says that it succeeded.
func (t *tableLease) write(v *view, next table.Table, written func()) {
	next.Epoch = v.table.Epoch + 1
	l := v.tableLease.DeepCopy()
	l.Annotations[table.TableAnnotation] = next.Encode()
	t.Chores.Update(l, t.membership.reader.begin(&t.pending, "writing the table in Lease "+l.Name, func() {
		t.membership.rollCall.end()
		written()
	}))
}

// replace creates a table that is missing, and deletes one that is nonsense.
func (t *tableLease) replace(v *view) {
	name, reader := t.Component.TableName(), t.membership.reader
	if l := v.tableLease; l != nil {
		t.Chores.Delete(l, reader.begin(&t.pending, "deleting the unreadable table in Lease "+name, func() {
			t.Log.Error("The table is unreadable; rebuilding it", "lease", name, "error", v.tableErr,
				"was", fmt.Sprintf("%.2000s", l.Annotations[table.TableAnnotation]))
		}))
		return
	}
	// Replicas may still be admitting the rows of a table that was lost.
	owner := table.Unknown
	if v.firstInstall(t.membership.firstTable) {
		owner = table.Nobody
	}
	t.Chores.Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      t.Component.Labels(table.RoleTable),
		Annotations: map[string]string{table.TableAnnotation: table.New(t.Key, owner).Encode()},
	}}, reader.begin(&t.pending, "creating the table in Lease "+name, func() {
		if owner == table.Unknown {
			t.Log.Warn("Re-created the missing table; its rows are assigned after one lease duration", "lease", name)
		}
	}))
}
