// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/adapter"
	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// runner calls a reconciler as a reader, in either mode.
type runner struct {
	impl         *controller.Impl
	inner        leaderAware
	construction *construction
	process      *adapter.Process
	keys         keys
	loans        *readers.Table
	// primary are the informers of the type that its keys stand for, if that is known.
	primary []readers.Lender
	objects objects
	// everywhere is set if it runs on every replica for every key.
	everywhere bool
}

// run reconciles a key that may be. lead is the Subject's.
func (r *runner) run(ctx context.Context, key string, p placement, lead func(types.NamespacedName, uint64) bool) (err error) {
	subject := readers.Subject{Key: p.key, Place: hashrange.At(p.hash), Primary: r.primary, Everywhere: r.everywhere, Lead: lead}
	failure := r.loans.Reconcile(r.construction.context(adapter.WithProcess(ctx, r.process)), subject, func(ctx context.Context) bool {
		err = r.inner.Reconcile(ctx, key)
		requeued, _ := controller.IsRequeueKey(err)
		return err == nil || requeued || controller.IsPermanentError(err)
	})
	if requeued, delay := controller.IsRequeueKey(err); requeued && failure != nil {
		// The retry's back-off may come to be longer.
		r.impl.EnqueueKeyAfter(p.key, delay)
	}
	err = retried(err, failure)
	r.keys.reconciled(p, err)
	return err
}

// retried has a reconcile tried again after a read that stock would not have failed, whatever it has made of that.
func retried(err, failure error) error {
	switch {
	case failure == nil:
		return err
	case err == nil || errors.Is(err, failure):
		return failure
	default:
		// Unwrapped, a permanent error or a late requeue would stand in the way of the retry.
		return fmt.Errorf("%w; the reconcile ended with: %s", failure, err.Error())
	}
}

func (r *runner) promote(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) (err error) {
	failure := r.process.Readers.Promote(func() { err = r.inner.Promote(b, enqueue) })
	return errors.Join(err, failure)
}
