// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package table

import (
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// The labels and annotations of a component's Leases.
const (
	prefix = "knshard.github.io/"

	ComponentLabel = prefix + "component"
	RoleLabel      = prefix + "role"

	TableAnnotation  = prefix + "table"
	ReportAnnotation = prefix + "report"
	// SettlingAnnotation is on a guard whose last stock holder may still be reconciling.
	SettlingAnnotation = prefix + "settling"
	// DrainedAnnotation holds the renew time of a guard that was released after
	// a drain. A stock replica that takes the guard changes the time.
	DrainedAnnotation = prefix + "drained"
)

// The values of RoleLabel.
const (
	RoleTable  = "table"
	RoleBucket = "bucket"
	RoleGuard  = "guard"
)

// Component names a set of replicas that share one table.
type Component string

// NewComponent checks that name can be part of Lease names and labels. Like
// knative's own election, it ignores case.
func NewComponent(name string) (Component, error) {
	lower := strings.ToLower(name)
	if len(validation.IsDNS1123Subdomain(lower)) > 0 || len(lower) > validation.LabelValueMaxLength {
		return "", fmt.Errorf("the component name %q cannot name Leases: use up to %d letters, digits, '-' and '.', with a letter or digit at each end",
			name, validation.LabelValueMaxLength)
	}
	return Component(lower), nil
}

// Selector returns the label selector for all of the component's Leases.
func (c Component) Selector() string {
	return ComponentLabel + "=" + string(c)
}

// Labels returns the labels of a Lease with the given role.
func (c Component) Labels(role string) map[string]string {
	return map[string]string{ComponentLabel: string(c), RoleLabel: role}
}

// TableName returns the name of the table's Lease.
func (c Component) TableName() string {
	return string(c) + ".table"
}

// BucketName returns the name of a bucket Lease.
func (c Component) BucketName(suffix string) string {
	return string(c) + ".bucket-" + suffix
}

// GuardHolder returns the identity under which all replicas hold stock's Leases.
func (c Component) GuardHolder() string {
	return "knshard:" + string(c)
}

// Holder returns who holds a Lease. A bucket with none is fenced or released, for good.
func Holder(l *coordinationv1.Lease) string {
	return ptr.Deref(l.Spec.HolderIdentity, "")
}

// Duration returns the lease duration that a Lease states.
func Duration(l *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
}
