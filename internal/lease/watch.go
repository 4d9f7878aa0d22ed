// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package lease

import (
	"context"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Watch feeds Observe until ctx is done. Each watch starts with the current
// state, so there is no version to keep and no back-off to sit out after an outage.
func (r *Replica) Watch(ctx context.Context, leases cache.WatcherWithContext) {
	warned := false
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		w, err := leases.WatchWithContext(ctx, metav1.ListOptions{LabelSelector: r.Component.Selector(), TimeoutSeconds: new(int64(600))})
		if err != nil {
			if apierrors.IsForbidden(err) && !warned {
				warned = true
				r.Log.Errorw("Cannot watch Leases, so each handover waits for a retry period", zap.Error(Forbidden(r.Namespace, err)))
			}
			return
		}
		defer w.Stop()
		for event := range w.ResultChan() {
			if l, ok := event.Object.(*coordinationv1.Lease); ok {
				r.Observe(l, event.Type == watch.Deleted)
			}
		}
	}, errorPause, 1, false)
}
