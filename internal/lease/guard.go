// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/knshard/knshard/internal/table"
)

// guards are the Leases of stock knative's election, which knows no others.
// Sharded replicas hold them under one identity, so that the two kinds never
// reconcile side by side during a rollout or a rollback.
type guards struct {
	all []*guard
	// waiting is set while a stock replica holds one, or may still be reconciling.
	waiting bool
}

// guardDurations is how many lease durations a guard states. That lets one
// replica renew it once per lease duration.
const guardDurations = 3

type guard struct {
	name string
	// lease is nil if it does not exist; existed says whether it ever did.
	lease   *coordinationv1.Lease
	existed bool
	// read is a time before lease was read, and changed when its spec was first seen.
	read, changed time.Time
	// renewedAfter is a time before the last write of the spec, or zero if none is known.
	renewedAfter time.Time
	// settlingSince is when its settling annotation was first seen.
	settlingSince time.Time
}

func (g *guard) settling() bool {
	return g.lease != nil && g.lease.Annotations[table.SettlingAnnotation] != ""
}

// note takes in a version that was read or written by a request begun at the given time.
func (g *guard) note(l *coordinationv1.Lease, began, now time.Time) {
	if l != nil {
		same := g.lease != nil && g.lease.UID == l.UID
		if !same || !equality.Semantic.DeepEqual(g.lease.Spec, l.Spec) {
			g.changed, g.renewedAfter = now, g.read
		}
		if !same || g.lease.Annotations[table.SettlingAnnotation] != l.Annotations[table.SettlingAnnotation] {
			g.settlingSince = now
		}
		g.existed = true
	}
	g.lease, g.read = l, began
}

// validUntil returns the time before which no stock replica can take a guard.
func (gs *guards) validUntil() (until time.Time, bounded bool) {
	for _, g := range gs.all {
		if g.lease == nil {
			return time.Time{}, true
		}
		if t := g.renewedAfter.Add(withDrift(table.Duration(g.lease))); !bounded || t.Before(until) {
			until, bounded = t, true
		}
	}
	return until, bounded
}

func (r *Replica) ours(g *guard) bool {
	return g.lease != nil && table.Holder(g.lease) == r.Component.GuardHolder()
}

// keepGuards takes and renews the guards, and decides whether to wait.
func (r *Replica) keepGuards(ctx context.Context, v *view) (err error) {
	gs := &r.guards
	defer func() {
		waiting := slices.ContainsFunc(gs.all, func(g *guard) bool { return !r.ours(g) || g.settling() })
		if i := slices.IndexFunc(gs.all, func(g *guard) bool { return r.stockHolds(g) || g.settling() }); i >= 0 && !gs.waiting {
			r.Log.Infow("Admitting nothing until stock replicas have stopped, and for one lease duration more",
				"lease", gs.all[i].name, "holder", table.Holder(gs.all[i].lease))
		}
		gs.waiting = waiting
	}()
	if err := r.readGuards(ctx, v); err != nil {
		return err
	}
	// Holding some would stop those controllers on both sides until the rollout ends.
	if slices.ContainsFunc(gs.all, r.stockHolds) {
		return nil
	}
	// The others step in if the first replica falls behind.
	period := r.Timing.LeaseDuration
	if !r.isFirst(v) {
		period += period / 2
	}
	for _, g := range gs.all {
		settled := g.settling() && r.reached(g.settlingSince.Add(r.Timing.LeaseDuration))
		if r.ours(g) && !settled && v.guards[g.name] != nil && r.Clock.Now().Sub(g.renewedAfter) < period {
			continue
		}
		if err := r.holdGuard(ctx, g, settled); err != nil {
			return r.raced(fmt.Errorf("holding stock's Lease %s: %w", g.name, err))
		}
	}
	return nil
}

func (r *Replica) readGuards(ctx context.Context, v *view) error {
	gs := &r.guards
	for _, name := range r.Guards[len(gs.all):] {
		gs.all = append(gs.all, &guard{name: name})
	}
	// All are noted first, so that a failed Get leaves none looking as it did before.
	var unlisted []*guard
	for _, g := range gs.all {
		if l := v.guards[g.name]; l != nil {
			g.note(l, v.began, r.Clock.Now())
		} else {
			unlisted = append(unlisted, g)
		}
	}
	// A Lease that stock created has no labels.
	for i, g := range unlisted {
		l, err := r.Store.Get(ctx, g.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			l = nil
		} else if err != nil {
			for _, g := range unlisted[i:] {
				g.note(nil, time.Time{}, r.Clock.Now())
			}
			return fmt.Errorf("reading stock's Lease %s: %w", g.name, err)
		}
		g.note(l, v.began, r.Clock.Now())
	}
	return nil
}

func (r *Replica) stockHolds(g *guard) bool {
	return g.lease != nil && table.Holder(g.lease) != "" && !r.ours(g) && !r.reached(g.changed.Add(table.Duration(g.lease)))
}

// holdGuard creates, takes or renews g.
func (r *Replica) holdGuard(ctx context.Context, g *guard, settled bool) (err error) {
	began := r.Clock.Now()
	l := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
	if g.lease != nil {
		l = g.lease.DeepCopy()
	}
	switch {
	case !r.ours(g):
		// Stock does not drain, so its reconciles can outlast its hold.
		if g.existed && !drainedAndReleased(g.lease) {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.SettlingAnnotation, r.NewSuffix())
		}
		l.Spec.AcquireTime = new(metav1.NewMicroTime(began))
	case settled:
		delete(l.Annotations, table.SettlingAnnotation)
	}
	// client-go sees a renewal only if the record differs, and it compares times to the second.
	if !r.ours(g) || l.Spec.RenewTime == nil || l.Spec.RenewTime.Unix() == began.Unix() {
		l.Spec.LeaseTransitions = new(ptr.Deref(l.Spec.LeaseTransitions, 0) + 1)
	}
	delete(l.Annotations, table.DrainedAnnotation)
	l.Labels = r.labelled(l.Labels, table.RoleGuard)
	l.Spec.HolderIdentity = new(r.Component.GuardHolder())
	l.Spec.LeaseDurationSeconds = seconds(guardDurations * r.Timing.LeaseDuration)
	l.Spec.RenewTime = new(metav1.NewMicroTime(began))

	if g.lease == nil {
		l, err = r.Store.Create(ctx, l, metav1.CreateOptions{})
	} else {
		l, err = r.Store.Update(ctx, l, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	g.read = began
	g.note(l, began, r.Clock.Now())
	if g.settling() {
		r.turnBy(g.settlingSince.Add(r.Timing.LeaseDuration))
	}
	return nil
}

func drainedAndReleased(l *coordinationv1.Lease) bool {
	return l != nil && table.Holder(l) == "" && l.Spec.RenewTime != nil &&
		l.Annotations[table.DrainedAnnotation] == l.Spec.RenewTime.UTC().Format(metav1.RFC3339Micro)
}

// releaseGuards lets stock replicas in, if v shows that no sharded one can be
// reconciling. One that joins later writes each guard before it relies on it.
func (r *Replica) releaseGuards(ctx context.Context, v *view) error {
	if !v.hasTable() || slices.ContainsFunc(v.buckets, (*bucket).held) {
		return nil
	}
	for uid := range v.shares {
		if v.bucket(uid) == nil && (uid != table.Nobody || !r.firstInstall(v)) {
			return nil
		}
	}
	for _, name := range r.Guards {
		l := v.guards[name]
		if l == nil || table.Holder(l) != r.Component.GuardHolder() {
			continue
		}
		l = l.DeepCopy()
		l.Spec.RenewTime = new(metav1.NewMicroTime(r.Clock.Now()))
		if l.Annotations[table.SettlingAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.DrainedAnnotation, l.Spec.RenewTime.UTC().Format(metav1.RFC3339Micro))
		}
		if err := r.clearHolder(ctx, l); err != nil {
			return err
		}
	}
	return nil
}
