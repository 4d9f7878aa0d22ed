// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/backlog"
)

// Flush implements engine.Listener. Keys whose objects exist need no wait, since their next owner reconciles them all.
func (l *listener) Flush(ctx context.Context, ranges hashrange.Set, done func()) {
	go func() {
		moving := replica.KeysWhere(l.gate, ranges.Has)
		awaits := func(key types.NamespacedName) bool { return moving(key) && !l.objects.exists(key) }
		skipped := func() []types.NamespacedName { return l.replica.Engine.Skipped(l) }
		if l.backlog.Flush(ctx, awaits, skipped) {
			done()
		}
	}()
}

func (q queue) AddFast(key types.NamespacedName) { q.impl.EnqueueKey(key) }

// outcome has a flush wait for a retry only if the object is known to be gone. Otherwise
// any key that keeps failing, or that asks to be requeued, would hold up every move.
func (r *runner) outcome(key string, err error) backlog.Outcome {
	switch {
	case controller.IsSkipKey(err):
		return backlog.Skipped
	case err != nil && !controller.IsPermanentError(err) && r.objects.isGone(shardcache.ParseKey(key)):
		return backlog.Failed
	default:
		return backlog.Reconciled
	}
}

// objects are the sharded informers of the type that a controller's keys stand for. With none, nothing is known of any key.
type objects []*replica.Informer

// exists needs them all to agree, as does isGone, since the reconciler may read any one.
func (os objects) exists(key types.NamespacedName) bool {
	return len(os) > 0 && os.having(key) == len(os)
}

func (os objects) isGone(key types.NamespacedName) bool {
	return len(os) > 0 && os.having(key) == 0
}

func (os objects) having(key types.NamespacedName) (n int) {
	for _, i := range os {
		if _, cached := i.Peek(key); cached {
			n++
		}
	}
	return n
}
