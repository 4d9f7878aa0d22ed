// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// Leases returns a client for the system namespace.
func (c *Cluster) Leases() coordinationclient.LeaseInterface {
	return c.Kube.CoordinationV1().Leases(c.system)
}

// ListLeases returns the Leases with a role, or all if that is empty.
func (c *Cluster) ListLeases(role string) []coordinationv1.Lease {
	c.T.Helper()
	var list *coordinationv1.LeaseList
	Eventually(c.T, "Leases can be listed", func() (err error) {
		list, err = c.Leases().List(c.T.Context(), metav1.ListOptions{})
		return err
	})
	return slices.DeleteFunc(list.Items, func(l coordinationv1.Lease) bool { return role != "" && l.Labels[table.RoleLabel] != role })
}

// DeleteLeases deletes every Lease in the system namespace.
func (c *Cluster) DeleteLeases() {
	c.T.Helper()
	Check(c.T, c.Leases().DeleteCollection(c.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// Table returns the only component's table.
func (c *Cluster) Table() (table.Table, error) {
	tables := c.ListLeases(table.RoleTable)
	if len(tables) != 1 {
		return table.Table{}, errors.New("there is not exactly one table")
	}
	return table.Decode(tables[0].Annotations[table.TableAnnotation])
}

// Bucket returns the Lease that a pod holds, and its report.
func (c *Cluster) Bucket(pod string) (*coordinationv1.Lease, *table.Report, error) {
	for _, l := range c.ListLeases(table.RoleBucket) {
		if table.Holder(&l) == pod {
			report, err := table.DecodeReport(l.Annotations[table.ReportAnnotation])
			return &l, report, err
		}
	}
	return nil, nil, fmt.Errorf("%s holds no bucket", pod)
}

// WaitJoined waits until each replica holds a bucket.
func (c *Cluster) WaitJoined(replicas ...*Replica) {
	c.T.Helper()
	for _, r := range replicas {
		Eventually(c.T, r.Name+" has joined", func() error {
			_, _, err := c.Bucket(r.Name)
			return err
		})
	}
}
