// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/knshard/knshard/internal/pure/table"
)

// reader lists the Leases. Each view that it accepts is from a list that began
// after the one before had arrived, so views never go back in time.
type reader struct {
	*loop
	decode func(*coordinationv1.Lease) *table.Report
	learn  func(*view)

	// view is the latest, or nil before the first. From outdated on, nothing is written on its word.
	view     *view
	outdated time.Time
	// begun counts the lists. The replies to those up to superseded are ignored.
	begun, superseded int
	// due is when the next list is wanted. overdue is when to try again, while the last has not succeeded.
	due, overdue time.Time
	// labelled is set while the table and every guard are known to have the
	// component's label. Stock's Leases have none, so until then it lists all.
	labelled bool
	// latency follows the slowest of the recent lists.
	latency time.Duration
}

// current reports whether there is a view that is not outdated.
func (r *reader) current() bool {
	return r.Clock.Now().Before(r.outdated)
}

// refresh asks for a list that begins no later than delay from now.
func (r *reader) refresh(delay time.Duration) {
	if t := r.Clock.Now().Add(delay); t.Before(r.due) {
		r.due = t
	}
}

func (r *reader) step() {
	// A list that has had no reply by the time it is overdue is made again.
	if !r.reached(r.overdue) || r.overdue.IsZero() && !r.reached(r.due) {
		return
	}
	began, labelled := r.Clock.Now(), r.labelled
	r.begun++
	number := r.begun
	r.overdue = began.Add(r.Timing.patience())
	// Each renewal asks for a list, so this is only for when none gets through.
	r.due = began.Add(r.Timing.period() + r.Timing.patience())
	r.reached(r.overdue)

	var selector string
	if labelled {
		selector = r.Component.Selector()
	}
	r.Renewals.List(selector, func(leases []coordinationv1.Lease, err error) {
		r.do(func() {
			switch {
			case number <= r.superseded:
			case err != nil:
				r.failed("listing Leases", err)
				if number == r.begun {
					r.overdue = r.Clock.Now().Add(r.Timing.errorPause())
				}
			default:
				v := newView(&r.Config, leases, r.view, r.decode)
				v.number, v.began = number, began
				r.accept(v, labelled)
			}
		})
	})
}

func (r *reader) accept(v *view, narrow bool) {
	now := r.Clock.Now()
	// A later list was for news that this one may lack.
	if v.number < r.begun {
		r.refresh(0)
	}
	r.superseded, r.overdue = r.begun, time.Time{}
	r.latency = max(now.Sub(v.began), r.latency*3/4)

	r.labelled = v.hasTable() && len(v.guards) == len(r.Guards)
	if narrow && (v.tableLease == nil || len(v.guards) < len(r.Guards)) {
		r.refresh(0) // What is missing may only have lost its label.
		return
	}
	for _, l := range v.guards {
		r.labelled = r.labelled && l.Labels[table.ComponentLabel] == string(r.Component)
	}
	r.view, r.outdated = v, now.Add(r.Timing.validity())
	r.learn(v)
}

// write keeps track of one kind of write that is decided from a view, so that
// the same view does not lead to it twice.
type write struct {
	// overdue is when to stop waiting for the reply. It is zero with none awaited.
	overdue time.Time
	// after is the last list that may not show what became of it.
	after int
}

// free reports whether the latest view is newer than w's last attempt.
func (r *reader) free(w *write) bool {
	if !w.overdue.IsZero() && r.reached(w.overdue) {
		r.settle(w, 0)
	}
	return w.overdue.IsZero() && r.view.number > w.after
}

func (r *reader) settle(w *write, delay time.Duration) {
	w.overdue, w.after = time.Time{}, r.begun
	r.refresh(delay)
}

// begin returns the function that takes the reply to a write. succeeded may be
// nil. A write that is not known to have succeeded may still: even a conflict
// can be with the client's own retry.
func (r *reader) begin(w *write, what string, succeeded func()) func(*coordinationv1.Lease, error) {
	w.overdue = r.Clock.Now().Add(r.Timing.patience())
	r.reached(w.overdue)
	return func(_ *coordinationv1.Lease, err error) {
		r.do(func() {
			if err != nil && !raced(err) {
				r.failed(what, err)
				r.settle(w, r.Timing.errorPause())
				return
			}
			if r.settle(w, 0); err == nil && succeeded != nil {
				succeeded()
			}
		})
	}
}
