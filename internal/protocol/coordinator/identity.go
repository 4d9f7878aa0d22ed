// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/internal/pure/table"
)

// identity is this replica's bucket Lease, from its creation until it is
// fenced or released. A replica that rejoins does so under a new identity.
type identity struct {
	*loop
	reader *reader
	// name is chosen before the Lease is created, to find it if the reply is lost.
	name string
	// lease is the latest version known. It is nil until a view has shown it.
	lease *coordinationv1.Lease
	// published is the report in that version, and renewed when it was sent.
	published *table.Report
	renewed   time.Time
	// sent are the times of the renewals that no view has shown yet.
	sent []time.Time
	// until is when the last renewal that a view has shown runs out.
	until time.Time

	// notBefore holds the next renewal back, while one is in flight or after it failed.
	notBefore time.Time
	// replied is the last list that began before the last reply to a renewal.
	replied int
	// conflicted is set from a conflict until a view shows the version to renew.
	conflicted bool

	creation, release write
	releasing         bool
}

func (id *identity) uid() types.UID {
	if id.lease == nil {
		return ""
	}
	return id.lease.UID
}

// learn looks for the Lease in v. It reports whether that shows a new renewal,
// and whether the identity has ended.
func (id *identity) learn(v *view) (renewed, ended bool) {
	i := slices.IndexFunc(v.buckets, func(b *bucket) bool { return b.Name == id.name })
	if i < 0 {
		return false, id.lease != nil
	}
	b := v.buckets[i]
	if table.Holder(b.Lease) != id.Pod || id.lease != nil && b.UID != id.uid() {
		return false, true
	}
	if id.lease == nil {
		id.Log.Info("Joined", "bucket", b.Name)
	}
	if v.number > id.replied {
		id.lease, id.published, id.conflicted = b.Lease, b.report, false
	}

	// The view, and not the reply, proves a renewal: it also shows the table as it was after it.
	i = slices.IndexFunc(id.sent, func(t time.Time) bool {
		return b.Spec.RenewTime != nil && t.UnixMicro() == b.Spec.RenewTime.UnixMicro()
	})
	if i < 0 {
		return false, false
	}
	sent := id.sent[i]
	id.sent, id.renewed = id.sent[i+1:], later(id.renewed, sent)
	// Until the Lease says that a table exists, a newcomer could take its loss for a first install.
	if b.report != nil && b.report.FirstTable != "" {
		id.until = sent.Add(id.Timing.validity())
	}
	return true, false
}

func (id *identity) create(report *table.Report) {
	if !id.reader.free(&id.creation) {
		return
	}
	now := id.Clock.Now()
	l := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: id.name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(id.Pod), AcquireTime: new(metav1.NewMicroTime(now))},
	}
	id.Renewals.Create(id.stamp(l, report, now), id.reader.begin(&id.creation, "creating Lease "+id.name, nil))
}

// renewalDue reports whether it is time to renew, or report has news.
func (id *identity) renewalDue(report *table.Report) bool {
	// A replica that can renew but not list would keep rows that it cannot admit.
	if !id.reader.current() || id.lease == nil || id.releasing || id.conflicted || !id.reached(id.notBefore) {
		return false
	}
	return !sameState(id.published, report) || id.published.RollCall != report.RollCall || id.reached(id.renewed.Add(id.Timing.period()))
}

func (id *identity) renew(report *table.Report) {
	began, alone := id.Clock.Now(), len(id.sent) == 0
	id.notBefore = began.Add(id.Timing.patience())
	id.reached(id.notBefore)
	// The UID in the Lease keeps an update from re-creating one that was deleted.
	id.Renewals.Update(id.stamp(id.lease.DeepCopy(), report, began), func(l *coordinationv1.Lease, err error) {
		id.do(func() {
			if err != nil && (alone || !raced(err)) {
				id.Recorder.RenewalFailed()
			}
			switch {
			case began.Before(id.renewed): // A later renewal has overtaken it.
			case err != nil && !raced(err):
				id.failed("renewing Lease "+id.name, err)
				id.notBefore = id.Clock.Now().Add(id.Timing.errorPause())
			default:
				id.notBefore, id.replied, id.conflicted = time.Time{}, id.reader.begun, err != nil
				id.reader.refresh(0)
				if err == nil {
					id.lease, id.published, id.renewed = l, report, began
				}
			}
		})
	})
}

// stamp makes l a renewal. Its time, now, is what identifies it in a view and in a reply.
func (id *identity) stamp(l *coordinationv1.Lease, report *table.Report, now time.Time) *coordinationv1.Lease {
	id.sent = append(slices.DeleteFunc(id.sent, func(t time.Time) bool { return now.Sub(t) > id.Timing.validity() }), now)
	l.Labels = labels.Merge(l.Labels, id.Component.Labels(table.RoleBucket))
	// One empty entry clears these, which would be a third of every renewal's traffic.
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	metav1.SetMetaDataAnnotation(&l.ObjectMeta, table.ReportAnnotation, report.Encode())
	l.Spec.LeaseDurationSeconds = seconds(id.Timing.LeaseDuration)
	l.Spec.RenewTime = new(metav1.NewMicroTime(now))
	return l
}

// giveUp releases the Lease for good. Nothing may be admitted or running.
func (id *identity) giveUp() {
	if id.releasing = true; id.reader.free(&id.release) {
		id.Renewals.Update(withoutHolder(id.lease), id.reader.begin(&id.release, "releasing Lease "+id.name, nil))
	}
}

// sameState compares what peers must hear of at once. Load can wait for a renewal.
func sameState(a, b *table.Report) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.FirstTable == b.FirstTable && slices.Equal(a.Synced, b.Synced) && slices.Equal(a.Stale, b.Stale) &&
		a.Joining == b.Joining && a.Leaving == b.Leaving && a.BackingOff == b.BackingOff && a.Waiting == b.Waiting &&
		a.Stuck == b.Stuck && slices.Equal(a.WaitingFor, b.WaitingFor) && (a.Memory.Waiting == 0) == (b.Memory.Waiting == 0) &&
		slices.Equal(a.Warm, b.Warm) && slices.Equal(a.Memory.Parked, b.Memory.Parked) &&
		slices.EqualFunc(a.Paused, b.Paused, func(a, b table.Pause) bool { return a.Cause == b.Cause && slices.Equal(a.Ranges, b.Ranges) }) &&
		slices.EqualFunc(a.Offers, b.Offers, func(a, b table.Offer) bool { return a.To == b.To && slices.Equal(a.Ranges, b.Ranges) })
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
