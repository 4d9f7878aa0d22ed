// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/protocol"
)

// Watcher is the part of client-go's LeaseInterface that Watch needs.
type Watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Watch feeds Observe until ctx is done. Each watch starts with the current
// state, so there is no version to keep and no back-off to sit out after an outage.
func (c *Coordinator) Watch(ctx context.Context, leases Watcher) {
	cfg := &c.cfg
	warned := false
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		c.mu.Lock()
		c.endWatch = cancel
		c.mu.Unlock()
		// This replica's own renewals are events, so a watch with none has hung.
		hung := time.AfterFunc(cfg.Timing.RenewDeadline, cancel)
		defer hung.Stop()

		w, err := leases.Watch(ctx, metav1.ListOptions{LabelSelector: c.Selector(), TimeoutSeconds: new(int64(600))})
		if err != nil {
			if apierrors.IsForbidden(err) && !warned {
				warned = true
				cfg.Log.Error("Cannot watch Leases, so each handover waits for a retry period", "error", protocol.WithRemedy(cfg.Namespace, err))
			}
			return
		}
		defer w.Stop()
		for event := range w.ResultChan() {
			if l, ok := event.Object.(*coordinationv1.Lease); ok {
				hung.Reset(cfg.Timing.RenewDeadline)
				c.Observe(l, event.Type == watch.Deleted)
			}
		}
	}, protocol.ErrorPause, 1, false)
}
