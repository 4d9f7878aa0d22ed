// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/knshard/knshard/internal/pure/table"
)

// guard is what is known of one of stock election's Leases.
type guard struct {
	name string
	// lease is nil if it does not exist; existed says whether it ever did.
	lease   *coordinationv1.Lease
	existed bool
	// deleted is set if lease is gone, but counts as held. Whoever creates it first has it, and if that is not stock, stock never had it.
	deleted bool
	// read is a time before lease was read, and changed when its spec was first seen.
	read, changed time.Time
	// renewedAfter is a time before the last write of the spec, or zero if none is known.
	renewedAfter time.Time
	// settlingSince is when its settling annotation was first seen.
	settlingSince time.Time
	// written is the last list that began before the reply to a write that succeeded.
	written int
}

func (g *guard) settling() bool {
	return g.lease != nil && g.lease.Annotations[table.SettlingAnnotation] != ""
}

func (g *guard) heldBy(holder string) bool {
	return g.lease != nil && table.Holder(g.lease) == holder
}

// note takes in a version that was read or written by a request begun at the given time.
func (g *guard) note(l *coordinationv1.Lease, began, now time.Time) {
	if l != nil {
		same := g.lease != nil && g.lease.UID == l.UID
		if !same || !sameVersion(g.lease, l) && !equality.Semantic.DeepEqual(g.lease.Spec, l.Spec) {
			g.changed = now
			g.renewedAfter = g.read
		}
		if !same || g.lease.Annotations[table.SettlingAnnotation] != l.Annotations[table.SettlingAnnotation] {
			g.settlingSince = now
		}
		g.existed = true
	}
	g.lease = l
	g.read = began
	g.deleted = false
}

// expiry is when a holder that does not renew has lost it.
func (g *guard) expiry() time.Time {
	if g.lease == nil {
		return time.Time{}
	}
	return g.changed.Add(table.Duration(g.lease))
}

// validUntil returns the time before which no stock replica can take it.
func (g *guard) validUntil() time.Time {
	if g.lease == nil || g.renewedAfter.IsZero() {
		return time.Time{}
	}
	return g.renewedAfter.Add(withDrift(table.Duration(g.lease)))
}

// held returns the Lease as it is to be created, taken or renewed.
func (g *guard) held(cfg *Config, now time.Time, settled bool) *coordinationv1.Lease {
	holder := cfg.Component.GuardHolder()
	l := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
	if g.lease != nil && !g.deleted {
		l = g.lease.DeepCopy()
	}
	switch {
	case !g.heldBy(holder):
		// Stock does not drain, so its reconciles can outlast its hold.
		if g.existed && !drainedAndReleased(g.lease) {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.SettlingAnnotation, cfg.NewSuffix())
		}
		l.Spec.AcquireTime = new(metav1.NewMicroTime(now))
	case settled:
		delete(l.Annotations, table.SettlingAnnotation)
	}
	// client-go sees a renewal only if the record differs from the last that it read, and it compares times to
	// the second. So no record may ever come twice, although the last writer's clock can be ahead of this one.
	if !g.heldBy(holder) || l.Spec.RenewTime == nil || l.Spec.RenewTime.Unix() >= now.Unix() {
		l.Spec.LeaseTransitions = new(ptr.Deref(l.Spec.LeaseTransitions, 0) + 1)
	}
	delete(l.Annotations, table.DrainedAnnotation)
	l.Labels = labels.Merge(labels.Merge(l.Labels, cfg.GuardLabels), cfg.Component.Labels(table.RoleGuard))
	l.Spec.HolderIdentity = &holder
	l.Spec.LeaseDurationSeconds = seconds(cfg.Timing.LeaseDuration)
	l.Spec.RenewTime = new(metav1.NewMicroTime(now))
	return l
}

// released returns the Lease as it is to be once no sharded replica can be reconciling.
func (g *guard) released(now time.Time) *coordinationv1.Lease {
	l := withoutHolder(g.lease)
	l.Spec.RenewTime = new(metav1.NewMicroTime(now))
	if !g.settling() {
		metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.DrainedAnnotation, l.Spec.RenewTime.UTC().Format(metav1.RFC3339Micro))
	}
	return l
}

func drainedAndReleased(l *coordinationv1.Lease) bool {
	return l != nil && table.Holder(l) == "" && l.Spec.RenewTime != nil &&
		l.Annotations[table.DrainedAnnotation] == l.Spec.RenewTime.UTC().Format(metav1.RFC3339Micro)
}
