// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package leasetest

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/knshard/knshard/internal/protocol/coordinator"
)

// Contract checks the behaviour that the coordinator relies on. The store must be empty.
func Contract(t *testing.T, store coordinator.Store) {
	ctx := t.Context()
	must := func(l *coordinationv1.Lease, err error) *coordinationv1.Lease {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	want := func(what string, is func(error) bool, err error) {
		t.Helper()
		if !is(err) {
			t.Errorf("%s: got error %v", what, err)
		}
	}
	create := func(name string, labels map[string]string) (*coordinationv1.Lease, error) {
		return store.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, metav1.CreateOptions{})
	}
	hold := func(l *coordinationv1.Lease, holder string) (*coordinationv1.Lease, error) {
		l = l.DeepCopy()
		l.Spec.HolderIdentity = &holder
		return store.Update(ctx, l, metav1.UpdateOptions{})
	}
	remove := func(p *metav1.Preconditions) error {
		return store.Delete(ctx, "a", metav1.DeleteOptions{Preconditions: p})
	}

	created := must(create("a", map[string]string{"set": "one"}))
	must(create("b", nil))
	_, err := create("a", nil)
	want("creating twice", apierrors.IsAlreadyExists, err)

	held := must(hold(created, "x"))
	if order, err := resourceversion.CompareResourceVersion(held.ResourceVersion, created.ResourceVersion); err != nil || order <= 0 || held.UID != created.UID {
		t.Errorf("an update must raise the version and keep the UID: %v became %v", created, held)
	}
	if same := must(hold(held, "x")); same.ResourceVersion != held.ResourceVersion {
		t.Error("an update that changed nothing changed the version")
	}
	_, err = hold(created, "y")
	want("updating an old version", apierrors.IsConflict, err)

	list, err := store.List(ctx, metav1.ListOptions{LabelSelector: "set=one"})
	if err != nil || len(list.Items) != 1 || list.Items[0].ResourceVersion != held.ResourceVersion {
		t.Errorf("List() = %v, %v; want the latest version of a alone", list, err)
	}

	want("deleting another UID", apierrors.IsConflict, remove(metav1.NewUIDPreconditions("other")))
	want("deleting an old version", apierrors.IsConflict, remove(&metav1.Preconditions{ResourceVersion: &created.ResourceVersion}))
	must(nil, remove(&metav1.Preconditions{UID: &held.UID, ResourceVersion: &held.ResourceVersion}))
	want("deleting twice", apierrors.IsNotFound, remove(nil))
	if list, err := store.List(ctx, metav1.ListOptions{}); err != nil || len(list.Items) != 1 || list.Items[0].Name != "b" {
		t.Errorf("List() = %v, %v; want b alone, which has no label", list, err)
	}
	_, err = hold(held, "y")
	want("updating what was deleted", apierrors.IsConflict, err)

	anonymous := held.DeepCopy()
	anonymous.UID = ""
	if reborn := must(hold(anonymous, "y")); reborn.UID == held.UID || reborn.UID == "" {
		t.Errorf("an update without a UID must create a new Lease, got UID %q", reborn.UID)
	}
	_, err = hold(held, "z")
	want("updating a Lease that was replaced", apierrors.IsConflict, err)
}
