// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/knshard/knshard/internal/pure/table"
)

// stock is a model of a replica under client-go's election. test/e2e has the real one.
type stock struct {
	w       *world
	name    string
	stopped bool
	ordinal bool
	// until is when its last reconcile ends, if it does not renew.
	until time.Duration

	record   string
	observed time.Duration
}

func (w *world) startStock() *stock {
	w.serial++
	s := &stock{w: w, name: fmt.Sprint("stock", w.serial)}
	w.stocks = append(w.stocks, s)
	s.tick()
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

func (s *stock) tick() {
	if s.stopped {
		return
	}
	w := s.w
	w.after(w.between(w.timing.RetryPeriod, w.timing.RetryPeriod*6/5), s.tick)
	if w.isDown() {
		return
	}
	l, err := w.store.Get(context.Background(), guardName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		l = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: guardName}}
	} else if record := fmt.Sprint(table.Holder(l), l.Spec.RenewTime.Unix(), ptr.Deref(l.Spec.LeaseTransitions, 0)); record != s.record {
		s.record, s.observed = record, w.now
	}
	// Its clock is as fast as any.
	if holder := table.Holder(l); holder == "" || holder == s.name || (w.now-s.observed)*105/100 > table.Duration(l) {
		s.write(l, s.name, w.timing.LeaseDuration)
		s.until = w.now + w.timing.LeaseDuration*9/10
	}
}

func (s *stock) write(l *coordinationv1.Lease, holder string, duration time.Duration) {
	l.Spec.HolderIdentity, l.Spec.LeaseDurationSeconds = &holder, new(int32(duration/time.Second))
	l.Spec.RenewTime = new(metav1.NewMicroTime(epoch.Add(s.w.now)))
	_, _ = s.w.store.Update(context.Background(), l, metav1.UpdateOptions{})
}

// stop releases the Lease if graceful, and lets reconciles run on as stock does.
func (s *stock) stop(graceful bool) {
	if s.stopped {
		return
	}
	s.stopped = true
	if l, err := s.w.store.Get(context.Background(), guardName, metav1.GetOptions{}); graceful && err == nil && table.Holder(l) == s.name {
		s.write(l, "", time.Second)
	}
}
