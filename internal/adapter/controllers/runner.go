// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/replica"
)

// runner calls a reconciler through its gate, in either mode.
type runner struct {
	impl         *controller.Impl
	inner        leaderAware
	construction *construction
	replica      *replica.Replica
	gate         *replica.Gate
	objects      objects
}

// run reconciles a key that may be. lead is the Gate's.
func (r *runner) run(ctx context.Context, key string, p replica.Key, lead func(types.NamespacedName, uint64) bool) error {
	var requeued bool
	var delay time.Duration
	ctx = r.construction.context(adapter.WithParts(ctx, r.construction.parts))
	err := r.gate.Run(ctx, p, lead, func(ctx context.Context) (bool, error) {
		err := r.inner.Reconcile(ctx, key)
		requeued, delay = controller.IsRequeueKey(err)
		return err == nil || requeued || controller.IsPermanentError(err), err
	})
	if kept, _ := controller.IsRequeueKey(err); requeued && !kept {
		// A read has failed, and the retry's back-off may come to be longer.
		r.impl.EnqueueKeyAfter(p.Name, delay)
	}
	return err
}

func (r *runner) promote(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) (err error) {
	failure := r.replica.Readers.Promote(func() { err = r.inner.Promote(b, enqueue) })
	return errors.Join(err, failure)
}
