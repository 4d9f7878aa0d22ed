// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// writeTable replaces the table in v by compare-and-swap. If it is not known to
// be written it may still be: a conflict can be with the client's own retry.
func (r *Replica) writeTable(ctx context.Context, v *view, next table.Table) (written bool, err error) {
	next.Epoch = v.table.Epoch + 1
	l := v.tableLease.DeepCopy()
	l.Annotations[table.TableAnnotation] = next.Encode()
	v.outdated = true
	if _, err := r.Store.Update(ctx, l, metav1.UpdateOptions{}); err != nil {
		return false, r.raced(fmt.Errorf("writing the table in Lease %s: %w", l.Name, err))
	}
	r.again()
	return true, nil
}

// replaceTable creates a table that is missing, and deletes one that is nonsense.
func (r *Replica) replaceTable(ctx context.Context, v *view) error {
	name := r.Component.TableName()
	if v.tableLease != nil {
		return r.deleteTable(ctx, v.tableLease, v.tableErr)
	}
	owner := table.Unknown
	if r.firstInstall(v) {
		owner = table.Nobody
	}
	_, err := r.Store.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      r.Component.Labels(table.RoleTable),
		Annotations: map[string]string{table.TableAnnotation: table.New(r.Key, owner).Encode()},
	}}, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return r.checkTableLabels(ctx)
	case err != nil:
		return fmt.Errorf("creating the table in Lease %s: %w", name, err)
	case owner == table.Unknown:
		r.Log.Warnw("Re-created the missing table; its rows are assigned after one lease duration", "lease", name)
	}
	r.again()
	return nil
}

// checkTableLabels deals with a table that exists but that no list will show.
func (r *Replica) checkTableLabels(ctx context.Context) error {
	l, err := r.Store.Get(ctx, r.Component.TableName(), metav1.GetOptions{})
	if err != nil {
		return r.raced(fmt.Errorf("reading the table: %w", err))
	}
	if l.Labels[table.ComponentLabel] == string(r.Component) {
		r.again()
		return nil
	}
	if r.identity.firstTable == "" {
		r.identity.firstTable = l.UID
	}
	return r.deleteTable(ctx, l, fmt.Errorf("it lacks the label %s", r.Component.Selector()))
}

func (r *Replica) deleteTable(ctx context.Context, l *coordinationv1.Lease, fault error) error {
	err := r.Store.Delete(ctx, l.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &l.UID, ResourceVersion: &l.ResourceVersion},
	})
	if err != nil {
		return r.raced(fmt.Errorf("deleting the unreadable table in Lease %s: %w", l.Name, err))
	}
	r.Log.Errorw("The table is unreadable; rebuilding it", "lease", l.Name, zap.Error(fault),
		"was", fmt.Sprintf("%.2000s", l.Annotations[table.TableAnnotation]))
	r.again()
	return nil
}

// labelled returns existing labels with the component's own.
func (r *Replica) labelled(existing map[string]string, role string) map[string]string {
	return labels.Merge(existing, r.Component.Labels(role))
}

// holders names the pods to which t gives parts of ranges.
func (v *view) holders(t table.Table, ranges hashrange.Set) []string {
	var pods []string
	for uid, share := range t.Shares() {
		if b := v.bucket(uid); b != nil && !share.Intersect(ranges).Empty() {
			pods = append(pods, table.Holder(b.Lease))
		}
	}
	slices.Sort(pods)
	return pods
}
