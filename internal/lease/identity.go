// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/table"
)

// identity is the replica's bucket Lease.
type identity struct {
	// name is chosen before the Lease is created, to find it if the reply is lost.
	name string
	// lease is the latest version known, or nil between Leases.
	lease *coordinationv1.Lease
	// published went out with the last renewal, which began at renewed.
	published *table.Report
	renewed   time.Time

	firstTable types.UID
}

func (id *identity) uid() types.UID {
	if id.lease == nil {
		return ""
	}
	return id.lease.UID
}

var errFenced = errors.New("knshard: the bucket Lease was fenced or deleted")

// renew writes the bucket Lease if a renewal is due, or if it has news.
func (r *Replica) renew(ctx context.Context) error {
	id := &r.identity
	// A replica that can renew but not list would keep rows that it cannot admit.
	if id.lease == nil || r.unreachable && r.Clock.Now().Sub(r.listed) > r.Timing.validity() {
		return nil
	}
	report := r.report()
	if !r.renewalDue() && sameState(id.published, report) {
		return nil
	}
	began := r.Clock.Now()
	r.measure(report)
	// The UID in the Lease keeps an update from re-creating one that was deleted.
	updated, err := r.Store.Update(ctx, r.stamp(id.lease.DeepCopy(), report), metav1.UpdateOptions{})
	if err != nil {
		r.Listener.RenewalFailed()
		if err := r.raced(err); err != nil {
			return fmt.Errorf("renewing Lease %s: %w", id.name, err)
		}
		return nil
	}
	id.lease, id.published, id.renewed = updated, report, began
	r.turnBy(began.Add(r.Timing.RetryPeriod))
	return nil
}

func (r *Replica) renewalDue() bool {
	return r.reached(r.identity.renewed.Add(r.Timing.RetryPeriod))
}

// validUntil may be called only on a list that was taken after the last renewal.
func (r *Replica) validUntil() time.Time {
	// Until the Lease says that a table exists, a newcomer could take its loss for a first install.
	if p := r.identity.published; p == nil || p.FirstTable == "" {
		return time.Time{}
	}
	return r.identity.renewed.Add(r.Timing.validity())
}

func (r *Replica) report() *table.Report {
	return &table.Report{
		FirstTable: r.identity.firstTable,
		Epoch:      r.holding.syncedEpoch,
		Synced:     table.Spans(r.holding.synced),
		Leaving:    r.give != nil && r.give.final,
		BackingOff: !r.reached(r.holding.backOffUntil),
		Waiting:    r.guards.waiting,
		Fallback:   r.Caches.Fallback(),
	}
}

// measure adds the load, which takes a pass over the caches.
func (r *Replica) measure(report *table.Report) {
	points, largest := r.Caches.Load(r.holding.synced)
	m := balance.Measure("", r.holding.synced, points)
	report.Load = balance.Summarise(r.holding.synced, points)
	report.Largest, report.LargestNamespace, report.Smallest = m.Largest, largest, m.Smallest
}

func (r *Replica) stamp(l *coordinationv1.Lease, report *table.Report) *coordinationv1.Lease {
	l.Labels = r.labelled(l.Labels, table.RoleBucket)
	// One empty entry clears these, which would be a third of every renewal's traffic.
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.ReportAnnotation, report.Encode())
	l.Spec.LeaseDurationSeconds = seconds(r.Timing.LeaseDuration)
	l.Spec.RenewTime = new(metav1.NewMicroTime(r.Clock.Now()))
	return l
}

// checkIdentity reports whether v shows the replica's Lease in its hands, and
// otherwise takes the next step towards a new one.
func (r *Replica) checkIdentity(ctx context.Context, v *view) (member bool, err error) {
	id := &r.identity
	for _, b := range v.buckets {
		if b.Name == id.name && (id.lease == nil || b.UID == id.uid()) && table.Holder(b.Lease) == r.Pod {
			if id.lease == nil {
				r.joined(b.Lease)
			}
			id.lease = b.Lease
			return true, nil
		}
	}
	if id.lease != nil {
		// Whoever fenced the Lease may be about to write the table, so this
		// identity must never own a row again.
		r.Log.Warnw("The bucket Lease was fenced or deleted; cancelling reconciles and dropping every row", "bucket", id.name)
		r.Listener.Fenced()
		r.dropAll(errFenced)
		r.forgetIdentity()
	}
	if g := r.give; g != nil && g.final {
		if !g.drained {
			return false, nil
		}
		err := r.releaseGuards(ctx, v)
		r.done = err == nil
		return false, r.raced(err)
	}
	return false, r.join(ctx)
}

func (r *Replica) forgetIdentity() {
	r.identity = identity{firstTable: r.identity.firstTable}
}

func (r *Replica) join(ctx context.Context) error {
	id := &r.identity
	if id.name == "" {
		id.name = r.Component.BucketName(r.NewSuffix())
	}
	l := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: id.name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &r.Pod, AcquireTime: new(metav1.NewMicroTime(r.Clock.Now()))},
	}
	created, err := r.Store.Create(ctx, r.stamp(l, r.report()), metav1.CreateOptions{})
	if err == nil {
		r.joined(created)
	} else if r.raced(err) == nil {
		id.name = "" // An earlier attempt got through, and has since been fenced.
	} else {
		return fmt.Errorf("creating Lease %s: %w", id.name, err)
	}
	return nil
}

func (r *Replica) joined(l *coordinationv1.Lease) {
	r.identity.lease = l
	r.Log.Infow("Joined", "bucket", l.Name)
	r.again()
}

// release gives up the bucket Lease for good.
func (r *Replica) release(ctx context.Context) error {
	if err := r.clearHolder(ctx, r.identity.lease); err != nil {
		return r.raced(err)
	}
	r.Log.Infow("Released the bucket Lease", "bucket", r.identity.name)
	r.forgetIdentity()
	r.again()
	return nil
}

func (r *Replica) clearHolder(ctx context.Context, l *coordinationv1.Lease) error {
	l = l.DeepCopy()
	l.Spec.HolderIdentity = nil
	if _, err := r.Store.Update(ctx, l, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("clearing the holder of Lease %s: %w", l.Name, err)
	}
	return nil
}
