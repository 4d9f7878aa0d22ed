// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// inBothQueues runs test with the gate InOrderInformers on and off.
func inBothQueues(t *testing.T, test func(*testing.T)) {
	t.Run("in order", test)
	t.Run("by key", func(t *testing.T) {
		featuretesting.SetFeatureDuringTest(t, features.InOrderInformers, false)
		test(t)
	})
}

// flushing is a call of Flush.
type flushing struct {
	t    *testing.T
	done atomic.Bool
}

func startFlush(ctx context.Context, t *testing.T, i *Informer) *flushing {
	call := &flushing{t: t}
	i.Flush(ctx, func() { call.done.Store(true) })
	synctest.Wait()
	return call
}

// flushAt has the server at a version.
func (f *fixture) flushAt(version int) *flushing {
	f.locked(func() { f.version = version })
	return startFlush(f.t.Context(), f.t, f.Informer)
}

func (c *flushing) want(done bool, when string) {
	c.t.Helper()
	synctest.Wait()
	if got := c.done.Load(); got != done {
		c.t.Errorf("the flush is done: %v, %s", got, when)
	}
}

// slowHandler adds one that returns from a deletion only when it is let.
func (f *fixture) slowHandler() (chan<- struct{}, cache.ResourceEventHandlerRegistration) {
	let := make(chan struct{})
	registration, err := f.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { <-let }})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { close(let) })
	return let, registration
}

func TestFlushWaitsForTheWatch(t *testing.T) {
	inBothQueues(t, func(t *testing.T) {
		holding(t, byNamespace, func(t *testing.T, f *fixture) {
			f.flushAt(10).want(true, "with the watch at the server's version")
			call := f.flushAt(30)
			if seconds := *f.last(&f.watches).Options.TimeoutSeconds; seconds != 3 {
				t.Errorf("the watch is for %d s, too long for a bookmark", seconds)
			}
			f.event(watch.Added, object("a", "brief", 28))
			f.event(watch.Deleted, object("a", "brief", 29))
			call.want(false, "with the watch behind")
			f.event(watch.Bookmark, object("", "", 30))
			call.want(true, "after the bookmark")
			f.wantHeard("add a/brief@28", "delete a/brief@29")
			f.wantLists(1)
		})
	})
}

func TestFlushWaitsForEachHandler(t *testing.T) {
	inBothQueues(t, func(t *testing.T) {
		holding(t, byNamespace, func(_ *testing.T, f *fixture) {
			f.event(watch.Added, object("a", "early", 11))
			f.event(watch.Deleted, object("a", "early", 12))
			let, _ := f.slowHandler()
			f.event(watch.Added, object("a", "y", 13))
			f.event(watch.Deleted, object("a", "y", 14))
			f.event(watch.Deleted, object("a", "x", 15))
			call := f.flushAt(15)
			let <- struct{}{}
			call.want(false, "with a handler at work")
			let <- struct{}{}
			call.want(true, "when the handlers have returned")
		})
	})
}

func TestFlushDoesNotWaitForARemovedHandler(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		_, registration := f.slowHandler()
		f.event(watch.Deleted, object("a", "x", 11))
		call := f.flushAt(11)
		call.want(false, "with a handler at work")
		// The outer method leaves a goroutine waiting for a lock, which would stop the bubble.
		if err := f.SharedIndexInformer.RemoveEventHandler(registration); err != nil {
			t.Fatal(err)
		}
		call.want(true, "with that handler removed")
	})
}

func TestFlushOutlastsFailures(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		f.locked(func() { f.refuse = func(Request) error { return apierrors.NewServiceUnavailable("no") } })
		call := f.flushAt(30)
		time.Sleep(time.Second)
		call.want(false, "with no version")
		f.locked(func() { f.refuse = nil })
		time.Sleep(2 * time.Second)
		f.failWatch(apierrors.NewResourceExpired("too old"))
		call.want(false, "during the relist")
		f.page(40, "")
		call.want(true, "after the relist")
		f.wantHeard("missed a/x@1")
	})
}

func TestFlushWithNoBookmarksWaitsForAQuietWatch(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		call := f.flushAt(30)
		f.event(watch.Modified, object("a", "x", 11))
		time.Sleep(shortWatch)
		call.want(false, "after a watch that was still catching up")
		time.Sleep(shortWatch)
		call.want(true, "after a watch that brought nothing")
	})
}

func TestFlushThatIsGivenUpLeavesNoShortWatches(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		f.locked(func() { f.version = 30 })
		call := startFlush(ctx, t, f.Informer)
		f.event(watch.Modified, object("a", "x", 11))
		cancel()
		time.Sleep(shortWatch)
		call.want(false, "though it was given up")
		if seconds := *f.last(&f.watches).Options.TimeoutSeconds; seconds == 3 {
			t.Error("the watch is still a short one")
		}
	})
}

func TestFlushWithNothingToWaitFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newHistory()
		server.prompt = true
		r := newReplica(t, server, byNamespace)
		r.addHandler(cache.ResourceEventHandlerFuncs{})
		startFlush(t.Context(), t, r.Informer).want(true, "before the start")
		r.start()
		startFlush(t.Context(), t, r.Informer).want(true, "with no ranges")

		unheard := newReplica(t, server, byNamespace)
		unheard.start()
		unheard.assign(only("a"), nil)
		r.assign(only("a"), nil)
		server.locked(func() { server.prompt = false })
		startFlush(t.Context(), t, unheard.Informer).want(true, "with no handler")
		call := startFlush(t.Context(), t, r.Informer)
		call.want(false, "with no answer from the server")
		r.stop()
		call.want(true, "after the stop")
	})
}

func TestFlushOfAResourceThatIsNotServed(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		f.event(watch.Deleted, object("a", "x", 11))
		call := f.flushAt(30)
		missing := apierrors.NewNotFound(corev1.Resource("configmaps"), "")
		f.locked(func() { f.refuse = func(Request) error { return missing } })
		f.failWatch(missing)
		call.want(true, "though the resource has gone")
		f.flushAt(40).want(true, "though the resource had gone")
	})
}

// rereading runs test on an informer that has won b, and has read it again at version 30 with the watch at 20.
func rereading(t *testing.T, test func(*testing.T, *fixture)) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.Hold(only("a"), only("b"))
		f.page(20, "", object("b", "gone", 14), object("b", "reused", 15))
		f.event(watch.Bookmark, object("", "", 20))
		f.wantHeard("add b/gone@14", "add b/reused@15")
		f.win(30)
		f.page(30, "", object("b", "reused", 26))
		f.wantSynced("a", "b")
		f.wantHeard("update b/reused@26", "missed b/gone@14")
		test(t, f)
	})
}

func TestSecondReadSkipsNoDeletion(t *testing.T) {
	inBothQueues(t, func(t *testing.T) {
		rereading(t, func(t *testing.T, f *fixture) {
			var deleted deletions
			f.Observe(&deleted)
			call := f.flushAt(30)
			f.event(watch.Added, object("b", "brief", 21))
			f.wantCached("a/x", "b/reused")
			f.event(watch.Deleted, object("b", "brief", 22))
			f.event(watch.Deleted, object("b", "gone", 23))
			f.event(watch.Deleted, object("b", "reused", 25))
			f.event(watch.Added, object("b", "reused", 26))
			f.wantHeard("add b/brief@22", "delete b/brief@22", "delete b/reused@25", "add b/reused@26")
			f.wantCached("a/x", "b/reused")
			if len(deleted) != 1 || deleted[0] != "b/brief" {
				t.Errorf("the observer heard of %v, want b/brief", deleted)
			}
			call.want(false, "with the watch behind the read")
		})
	})
}

func TestObjectWithATombstoneDoesNotComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{Key: hashrange.UID})
		f.hold("b")
		f.page(20, "", object("b", "x", 11))
		f.locked(func() { f.heard = nil })
		// Another object has its name by the time of a read, and is evicted before the watch has caught up.
		successor := object("b", "x", 25)
		successor.UID = "c"
		f.hold("b", "c")
		f.page(30, "", successor)
		f.hold("b")
		f.wantHeard("missed b/x@11", "add b/x@25")
		f.event(watch.Modified, object("b", "x", 22))
		f.event(watch.Deleted, object("b", "x", 23))
		f.wantHeard()
	})
}

func TestFlushDoesNotTakeASecondReadForTheWatch(t *testing.T) {
	rereading(t, func(_ *testing.T, f *fixture) {
		f.hold("b")
		f.flushAt(30).want(false, "with the watch behind the read")
	})
}

// deletions is an Observer.
type deletions []string

func (*deletions) Added(types.NamespacedName) {}

func (d *deletions) Deleted(key types.NamespacedName, _ uint64) { *d = append(*d, key.String()) }

func TestAnotherGainSkipsNoDeletion(t *testing.T) {
	for name, cfg := range map[string]Config{"by range": {Key: hashrange.UID}, "by name": byOwner} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, cfg)
				f.Hold(nil, only("a", "b"))
				f.page(10, "", child("b", "", 1))
				f.Hold(nil, only("a", "b", "c"))
				f.page(20, "", child("b", "", 1), child("c", "", 2))
				f.wantHeard("add n/b@1", "add n/c@2")
				if got := f.last(&f.watches).Options.ResourceVersion; got != "10" {
					t.Fatalf("the watch has jumped to %s", got)
				}
				f.event(watch.Added, child("a", "", 11))
				f.event(watch.Added, child("elsewhere", "", 12))
				f.event(watch.Deleted, child("a", "", 13))
				f.event(watch.Deleted, child("elsewhere", "", 14))
				f.wantHeard(map[string]string{"by range": "add n/a@11", "by name": "add n/a@13"}[name], "delete n/a@13")
				f.wantCached("n/b", "n/c")
			})
		})
	}
}

func TestLargeRangeIsProvedHoweverQuickItsRead(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		large := object("b", "x", 15)
		large.Data = map[string]string{"payload": strings.Repeat("x", tinyRead)}
		f.Hold(only("a"), only("b"))
		f.page(20, "", large)
		f.win(30)
		f.wantLists(2)
		f.event(watch.Bookmark, object("", "", 30))
		f.wantSynced("a", "b")
	})
}
