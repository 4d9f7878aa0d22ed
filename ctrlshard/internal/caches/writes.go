// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package caches

import (
	"context"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/cache/wake"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

// consistentClient is the handler by which a client with read-your-writes learns how far the cache has come.
// One that is no longer known by these methods is taken for any other handler, and its type is whole.
type consistentClient interface {
	toolscache.ResourceEventHandler
	SetMinimumRV(types.NamespacedName, int64)
	WaitForList(context.Context) error
}

// writes stands between a sharded informer and such a client, which holds reads back until it has heard of a version
// as high as its writes', and of each deletion. That is sound only where one watch brings every event, in order. So:
//
//   - The client hears of a version only when all of the cache has reached it. A read of one range can be ahead of the rest.
//   - If a write brings no event, the cache catches up with the server, and the client hears of that version.
//   - What is written to is cached first, and what is deleted stays so until the client has heard of that.
type writes struct {
	caches   *Caches
	informer *replica.Informer
	client   consistentClient
	news     wake.Signal

	mu sync.Mutex
	// newest is the highest version among the events.
	newest string
	// deleting are the loans for deletions.
	deleting []readers.Loan
}

func newWrites(c *Caches, i *replica.Informer, client consistentClient) *writes {
	return &writes{caches: c, informer: i, client: client, news: wake.New(), newest: "1"}
}

// eventPatience is how long the event of a write is waited for.
const eventPatience = 250 * time.Millisecond

func (w *writes) start() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	other := w.informer.BeforeWrite.Load()
	w.informer.BeforeWrite.Store(new(func(req *http.Request, scope readers.Scope) {
		if other != nil {
			(*other)(req, scope)
		}
		w.before(req, scope)
	}))
	go w.followEvents(ctx)
	go wait.UntilWithContext(ctx, w.settle, eventPatience)
	return stop
}

func (w *writes) before(req *http.Request, scope readers.Scope) {
	rep := w.caches.replica
	if rep.Key == hashrange.Namespace {
		scope.Name = ""
	}
	if req.Method == http.MethodDelete && (rep.Key == hashrange.Namespace || scope.Name != "") {
		loan := w.informer.Lender().Lend(scope)
		w.mu.Lock()
		w.deleting = append(w.deleting, loan)
		w.mu.Unlock()
	}
	// A reconcile has had its scope followed already. If this fails, the write is likely to as well.
	if !rep.Readers.Of(req.Context()).Reconciles() {
		_ = rep.Readers.Serve(req.Context(), func(ctx context.Context) { w.informer.FollowIn(ctx, scope) })
	}
}

func (w *writes) followEvents(ctx context.Context) {
	for {
		select {
		case <-w.news:
		case <-ctx.Done():
			return
		}
		w.mu.Lock()
		version := w.newest
		w.mu.Unlock()
		w.tell(w.informer.CatchUp(ctx, version))
	}
}

// settle sees the writes so far through.
func (w *writes) settle(ctx context.Context) {
	w.mu.Lock()
	loans := w.deleting
	w.deleting = nil
	w.mu.Unlock()
	waiting, cancel := context.WithTimeout(ctx, eventPatience)
	defer cancel()
	if w.client.WaitForList(waiting) != nil {
		w.tell(w.catchUpAll(ctx))
	}
	// A deletion may still be on its way to the server.
	waiting, cancel = context.WithTimeout(ctx, eventPatience)
	defer cancel()
	if w.client.WaitForList(waiting) != nil && ctx.Err() == nil {
		w.mu.Lock()
		w.deleting = append(w.deleting, loans...)
		w.mu.Unlock()
		return
	}
	for _, loan := range loans {
		loan.Return(true)
	}
}

// catchUpAll covers the informers of other namespaces, of which the same client hears.
func (w *writes) catchUpAll(ctx context.Context) string {
	version, _, _ := w.caches.catchingUp.Do(w.informer.Name(), func() (any, error) {
		version := w.informer.CatchUp(ctx, "")
		for _, i := range w.caches.replica.Informers.Of(w.informer.Source.Object) {
			if version != "" && i.Status().Active && i.CatchUp(ctx, version) == "" {
				return "", nil
			}
		}
		return version, nil
	})
	return version.(string)
}

func (w *writes) tell(version string) {
	if version != "" {
		w.client.OnUpdate(nil, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}})
	}
}

func (w *writes) hear(item any) {
	obj, ok := item.(metav1.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), w.newest); err == nil && order > 0 {
		w.newest = obj.GetResourceVersion()
		w.news.Raise()
	}
}

func (w *writes) OnAdd(obj any, _ bool) { w.hear(obj) }
func (w *writes) OnUpdate(_, obj any)   { w.hear(obj) }

func (w *writes) OnDelete(item any) {
	if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	w.hear(item)
	if obj, ok := item.(metav1.Object); ok {
		w.client.OnDelete(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: "0",
		}})
	}
}
