// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/replica"
)

// fixed adds the key check to a reconciler under stock election.
type fixed struct {
	*runner
}

// staleRetry is how soon a key that waits for a stale cache is tried again.
const staleRetry = 5 * time.Second

func (*fixed) wraps() {}

func (f *fixed) runsEverywhere() bool {
	return f.gate.Everywhere && f.replica.Readers.Enabled()
}

func (f *fixed) Reconcile(ctx context.Context, key string) error {
	p, ok := f.gate.Place(shardcache.ParseKey(key))
	e := f.replica.Engine
	switch owned := ok && e.Owns(p.Hash); {
	case !owned && !f.runsEverywhere():
		return controller.NewSkipKey(key)
	case len(e.Stale()) > 0:
		return controller.NewRequeueAfter(staleRetry)
	}
	return f.run(ctx, key, p, nil)
}

// Promote leaves other shards' keys out of what a reconciler that runs everywhere leads.
func (f *fixed) Promote(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
	if f.runsEverywhere() {
		elected := b
		owned := replica.KeysWhere(f.gate, f.replica.Engine.Owns)
		b = keySet{b.Name(), func(key types.NamespacedName) bool { return elected.Has(key) && owned(key) }}
	}
	// knative stops the process if Promote fails. A key that a failed Get has filtered out is left to its handler.
	var err error
	_ = f.replica.Readers.Promote(func() { err = f.inner.Promote(b, enqueue) })
	return err
}

func (f *fixed) Demote(b reconciler.Bucket) {
	f.inner.Demote(b)
}
