// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/utils/ptr"

	"github.com/knshard/knshard/internal/pure/table"
)

// stock is a model of a replica under client-go's election. test/e2e has the real one.
type stock struct {
	w                  *world
	name               string
	stopped, releasing bool
	ordinal            bool
	// until is when its last reconcile ends, if it does not renew. led is when it first led.
	until, led time.Duration

	// lease is the one that it wrote last, while it leads.
	lease    *coordinationv1.Lease
	record   string
	observed time.Duration
}

func (w *world) startStock() *stock {
	w.serial++
	s := &stock{w: w, name: fmt.Sprint("stock", w.serial)}
	w.stocks = append(w.stocks, s)
	s.try()
	return s
}

// startOrdinalStock starts a replica under ordinal election. It works until it is stopped, and holds no Lease.
func (w *world) startOrdinalStock(name string) *stock {
	s := &stock{w: w, name: name, ordinal: true}
	w.stocks = append(w.stocks, s)
	return s
}

func (s *stock) reconciling() bool {
	return s.w.now < s.until || s.ordinal && !s.stopped
}

// try takes or renews the Lease, and then waits as client-go does.
func (s *stock) try() {
	w, period := s.w, s.w.timing.RetryPeriod
	if s.stopped {
		return
	}
	if s.lease != nil {
		s.write(s.lease, s.name, func() { w.after(period, s.try) })
		return
	}
	wait := func() {
		w.after(w.between(period, time.Duration((1+leaderelection.JitterFactor)*float64(period))), s.try)
	}
	w.after(w.slow.reads, func() {
		if w.isDown() || s.stopped {
			wait()
			return
		}
		l, err := w.store.Get(context.Background(), guardName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			l = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: guardName}}
		} else if record := fmt.Sprint(table.Holder(l), l.Spec.RenewTime.Unix(), ptr.Deref(l.Spec.LeaseTransitions, 0)); record != s.record {
			s.record = record
			s.observed = w.now
		}
		// Its clock is as fast as any.
		if holder := table.Holder(l); holder == "" || holder == s.name || (w.now-s.observed)*105/100 > table.Duration(l) {
			s.write(l, s.name, func() { w.after(period, s.try) })
		} else {
			wait()
		}
	})
}

func (s *stock) write(l *coordinationv1.Lease, holder string, then func()) {
	w := s.w
	l.Spec.HolderIdentity = &holder
	l.Spec.LeaseDurationSeconds = new(int32(w.timing.LeaseDuration / time.Second))
	l.Spec.RenewTime = new(metav1.NewMicroTime(epoch.Add(w.now)))
	w.after(w.slow.writes, func() {
		// One that stops in order cancels its renewal.
		if s.releasing && holder != "" {
			return
		}
		s.lease = nil
		if !w.isDown() {
			s.lease, _ = w.store.Update(context.Background(), l, metav1.UpdateOptions{})
		}
		if s.lease != nil && !s.stopped {
			s.until = w.now + w.timing.LeaseDuration*9/10
			s.led = cmp.Or(s.led, w.now)
		}
		then()
	})
}

// stop releases the Lease if graceful, and lets reconciles run on as stock does.
func (s *stock) stop(graceful bool) {
	if s.stopped {
		return
	}
	s.stopped = true
	s.releasing = graceful
	s.w.after(s.w.slow.reads, func() {
		if l, err := s.w.store.Get(context.Background(), guardName, metav1.GetOptions{}); graceful && err == nil && table.Holder(l) == s.name {
			s.write(l, "", func() {})
		}
	})
}
