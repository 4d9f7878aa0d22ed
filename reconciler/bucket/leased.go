// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"context"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"

	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/lease"
	"github.com/knshard/knshard/internal/shard"
)

// leased puts a reconciler behind the gate, and alone promotes and demotes it.
type leased struct {
	member *member
	caches *shard.Caches
	impl   *controller.Impl
	inner  leaderAware
	keys   keys
	news   lease.Signal

	mu sync.Mutex
	// gained and gone are the changes that inner has not been told of.
	gained, gone hashrange.Set
	// skipped are keys in this replica's ranges that came up while those were
	// not admitted. Promote would miss the ones whose object is deleted.
	skipped map[types.NamespacedName]uint64
}

func newLeased(m *member, caches *shard.Caches, impl *controller.Impl, inner leaderAware, keys keys) *leased {
	return &leased{
		member: m, caches: caches, impl: impl, inner: inner, keys: keys,
		news: make(lease.Signal, 1), skipped: map[types.NamespacedName]uint64{},
	}
}

func (*leased) wraps() {}

// Promote is called by the elector as the controller starts.
func (l *leased) Promote(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
	l.member.startWorking()
	return nil
}

func (*leased) Demote(reconciler.Bucket) {}

func (l *leased) Reconcile(ctx context.Context, key string) error {
	p, ok := l.keys.place(parseKey(key))
	if !ok {
		return controller.NewSkipKey(key)
	}
	ctx, ticket := l.member.gate.Enter(ctx, p.hash, key)
	if ticket == nil {
		l.skip(p)
		return controller.NewSkipKey(key)
	}
	defer ticket.Leave()
	err := l.inner.Reconcile(l.caches.Attach(ctx), key)
	l.keys.reconciled(p, err)
	// The gate can close between this check of the key and the reconciler's own.
	if controller.IsSkipKey(err) && !l.member.Admits(p.hash) {
		l.skip(p)
	}
	return err
}

func (l *leased) skip(p placement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.member.Admits(p.hash):
		l.impl.EnqueueSlowKey(p.key)
	case l.caches.Holds(p.hash):
		l.skipped[p.key] = p.hash
	}
}

func (l *leased) admitted(ranges hashrange.Set) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gained = l.gained.Union(ranges)
	l.news.Raise()
}

func (l *leased) lost(ranges hashrange.Set) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gained, l.gone = l.gained.Minus(ranges), l.gone.Union(ranges)
	l.news.Raise()
}

// announce tells inner of changes until ctx is done. Promote walks the whole
// cache, so it runs here and not in the lease loop.
func (l *leased) announce(ctx context.Context) {
	var promoted hashrange.Set
	defer func() { l.demote(promoted, promoted) }()
	for {
		select {
		case <-l.news:
		case <-ctx.Done():
			return
		}
		gained, gone, skipped := l.takeNews()
		l.demote(promoted.Intersect(gone), promoted)
		promoted = promoted.Minus(gone).Union(gained)
		if !gained.Empty() {
			l.promote(gained)
		}
		for _, key := range skipped {
			l.impl.EnqueueSlowKey(key)
		}
	}
}

func (l *leased) takeNews() (gained, gone hashrange.Set, skipped []types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	gained, gone, l.gained, l.gone = l.gained, l.gone, nil, nil
	maps.DeleteFunc(l.skipped, func(key types.NamespacedName, hash uint64) bool {
		if gained.Has(hash) {
			skipped = append(skipped, key)
		}
		return gained.Has(hash) || !l.caches.Holds(hash)
	})
	return gained, gone, skipped
}

// The reconciler leads one bucket, whose keys are those that the gate admits.
const bucketName = "knshard"

func (l *leased) promote(gained hashrange.Set) {
	fresh := keyBucket{bucketName, l.keys, gained.Has}
	err := l.inner.Promote(keyBucket{bucketName, l.keys, l.member.Admits}, func(_ reconciler.Bucket, key types.NamespacedName) {
		l.impl.MaybeEnqueueBucketKey(fresh, key)
	})
	if err != nil {
		l.caches.Log().Errorw("Promote failed; retrying", "controller", l.impl.Name, zap.Error(err))
		time.AfterFunc(time.Second, func() { l.admitted(gained.Intersect(l.member.gate.Admitted())) })
	}
}

// demote shows inner the keys that it has lost. While it keeps some, that is
// under another name, which leaves its bucket in place.
func (l *leased) demote(gone, promoted hashrange.Set) {
	switch {
	case gone.Empty():
	case gone.Equal(promoted):
		l.inner.Demote(keyBucket{bucketName, l.keys, gone.Has})
	default:
		l.inner.Demote(keyBucket{bucketName + "-given", l.keys, gone.Has})
	}
}

// keyBucket is a reconciler.Bucket of the keys whose hash passes a test.
type keyBucket struct {
	name string
	keys keys
	has  func(hash uint64) bool
}

func (b keyBucket) Name() string { return b.name }

func (b keyBucket) Has(key types.NamespacedName) bool {
	p, ok := b.keys.place(key)
	return ok && b.has(p.hash)
}
