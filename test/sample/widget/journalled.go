// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package widget

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/test/sample/journal"
)

type leader interface {
	controller.Reconciler
	reconciler.LeaderAware
	IsLeaderFor(types.NamespacedName) bool
}

// journalled records each reconcile as a whole, with the generated code's writes.
type journalled struct {
	leader
	opts Options
	// promoted has the keys that Promote has enqueued, if there is a journal.
	promoted sync.Map
}

func (j *journalled) Promote(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
	if j.opts.Journal == nil || enqueue == nil {
		return j.leader.Promote(b, enqueue)
	}
	return j.leader.Promote(b, func(b reconciler.Bucket, key types.NamespacedName) {
		if b.Has(key) {
			if _, again := j.promoted.Swap(key, true); !again {
				j.opts.Journal.Record(journal.Promoted, key.String())
			}
		}
		enqueue(b, key)
	})
}

func (j *journalled) Demote(b reconciler.Bucket) {
	for stored := range j.promoted.Range {
		if key := stored.(types.NamespacedName); b.Has(key) {
			j.promoted.Delete(key)
			j.opts.Journal.Record(journal.Demoted, key.String())
		}
	}
	j.leader.Demote(b)
}

func (j *journalled) Reconcile(ctx context.Context, key string) error {
	name, _ := cache.ParseObjectName(key)
	if !j.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	j.opts.Stats.Reconciled()
	j.opts.Journal.Record(journal.Start, key)
	err := j.leader.Reconcile(ctx, key)
	if ctx.Err() != nil {
		j.opts.Journal.Record(journal.Cancelled, key)
	} else {
		j.opts.Journal.Record(journal.End, key)
	}
	return err
}
