// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// replica is an Informer over a history, whose readers may borrow. It plays the engine's part. Use it in a bubble.
type replica struct {
	*Informer
	t      *testing.T
	server *history
	lister corelisters.ConfigMapLister
	// table has the loans of one controller.
	table  *readers.Table
	ranges atomic.Pointer[hashrange.Set]
	// stop stops the Informer.
	stop context.CancelFunc
}

func newReplica(t *testing.T, server *history, cfg Config) *replica {
	r := &replica{t: t, server: server}
	r.ranges.Store(new(hashrange.Set))
	cfg.Name = "configmaps"
	cfg.Log = slog.New(slog.DiscardHandler)
	cfg.List = server.list
	cfg.Watch = server.watch
	cfg.Readers = readers.NewRegistry(r.share)
	cfg.Readers.Enable(true)
	r.Informer = New(cfg)
	r.lister = corelisters.NewConfigMapLister(r.GetIndexer())
	r.table = cfg.Readers.NewTable()
	// The default handler sleeps by a global that was set outside the bubble.
	_ = r.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	return r
}

func (r *replica) share() hashrange.Set {
	return *r.ranges.Load()
}

func (r *replica) addHandler(h cache.ResourceEventHandler) {
	r.t.Helper()
	if _, err := r.AddEventHandler(h); err != nil {
		r.t.Fatal(err)
	}
}

func (r *replica) start() {
	ctx, stop := context.WithCancel(r.t.Context())
	r.stop = stop
	r.t.Cleanup(stop)
	go r.RunWithContext(ctx)
	synctest.Wait()
}

func (r *replica) assign(held, warm hashrange.Set) {
	r.ranges.Store(new(held.Union(warm)))
	r.Hold(held, warm)
	r.cfg.Readers.ShareChanged()
	synctest.Wait()
}

func (r *replica) wantCached(want ...string) {
	r.t.Helper()
	synctest.Wait()
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(r.GetStore().ListKeys()))); diff != "" {
		r.t.Errorf("the cache has (-want +got):\n%s", diff)
	}
}
