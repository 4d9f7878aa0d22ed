// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

var byNamespace = Config{Key: hashrange.Namespace}

// holding runs test on an informer that holds a/x, read at version 10. The
// bubble fails the test if a goroutine outlives it.
func holding(t *testing.T, cfg Config, test func(*testing.T, *fixture), prepare ...func(*Informer)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, cfg, prepare...)
		f.hold("a")
		f.page(10, "", object("a", "x", 1), object("b", "x", 2))
		f.wantHeard("add a/x@1")
		test(t, f)
	})
}

func TestNoRangesSendNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, byNamespace)
		f.pass()
		if !f.HasSynced() || len(f.lists)+len(f.watches) > 0 {
			t.Errorf("HasSynced() = %v after %v and %v; want true after no request", f.HasSynced(), f.lists, f.watches)
		}
	})
}

func TestEvictionIsNotDeletion(t *testing.T) {
	typedTransform := func(i *Informer) {
		_ = i.SetTransform(func(obj any) (any, error) { return obj.(*corev1.ConfigMap), nil })
	}
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		if _, err := f.lister.ConfigMaps("a").Get("absent"); !apierrors.IsNotFound(err) {
			t.Errorf("Get in a held namespace: %v, want NotFound", err)
		}
		f.hold()
		f.wantCached()
		f.wantHeard()
		_, err := f.lister.ConfigMaps("a").Get("x")
		if !errors.Is(err, ErrNotHeld) || apierrors.IsNotFound(err) {
			t.Errorf("Get of an evicted object: %v, want ErrNotHeld", err)
		}
		if !f.watcher.IsStopped() {
			t.Error("the watch is open with no ranges")
		}
	}, typedTransform)
}

func TestHalfReadRangeIsNeitherSyncedNorAnswered(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		if got, want := f.last(&f.lists), (hashrange.Selector{Key: hashrange.Namespace, Ranges: only("b")}).String(); got.ShardSelector != want || got.Options.ResourceVersion != "" {
			t.Errorf("listed with %+v, want a consistent read of the gained range alone", got)
		}
		f.page(20, "more", object("b", "x", 2))
		f.event(watch.Modified, object("a", "x", 11))
		f.wantHeard("add b/x@2", "update a/x@11")
		f.wantSynced("a")
		if _, err := f.lister.ConfigMaps("b").Get("y"); !errors.Is(err, ErrNotHeld) {
			t.Errorf("Get in a half-read range: %v, want ErrNotHeld", err)
		}
		f.page(20, "", object("b", "y", 3))
		f.wantSynced("a", "b")
	})
}

func TestSyncedWaitsForTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		f := newFixture(t, byNamespace, func(i *Informer) {
			_ = i.SharedIndexInformer.SetTransform(func(obj any) (any, error) { <-release; return unwrap(obj) })
		})
		f.hold("a")
		f.page(10, "", object("a", "x", 1))
		f.wantSynced()
		f.wantObstacle("has not taken in")
		close(release)
		synctest.Wait()
		f.wantSynced("a")
	})
}

func TestGainAheadOfTheWatch(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		f.page(20, "", object("b", "x", 15))
		if got := f.last(&f.watches).Options.ResourceVersion; got != "10" {
			t.Errorf("re-opened at %s, want the lower version, 10", got)
		}
		f.event(watch.Modified, object("b", "x", 12))
		f.event(watch.Modified, object("a", "x", 13))
		f.event(watch.Deleted, object("b", "x", 21))
		f.wantHeard("add b/x@15", "update a/x@13", "delete b/x@21")
	})
}

func TestGainBehindTheWatch(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		f.event(watch.Modified, object("a", "x", 22))
		f.event(watch.Deleted, object("a", "x", 24))
		f.page(20, "", object("b", "x", 2))
		if got := f.last(&f.watches).Options.ResourceVersion; got != "20" {
			t.Errorf("re-opened at %s, want the lower version, 20", got)
		}
		f.event(watch.Modified, object("a", "x", 22))
		f.event(watch.Modified, object("b", "x", 23))
		f.event(watch.Deleted, object("a", "x", 24))
		f.wantHeard("update a/x@22", "delete a/x@24", "add b/x@2", "update b/x@23")
	})
}

func TestNameReusedInAnotherUIDRange(t *testing.T) {
	holding(t, Config{Key: hashrange.UID}, func(_ *testing.T, f *fixture) {
		reborn := object("a", "x", 12)
		reborn.UID = "b"
		f.hold("a", "b")
		f.page(20, "", reborn)
		f.event(watch.Deleted, object("a", "x", 11))
		f.wantHeard("missed a/x@1", "add a/x@12")
		f.wantCached("a/x")
	})
}

func TestHomeIsReadAgainWhenGained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{Key: hashrange.Namespace, Home: "home"})
		f.page(10, "", object("home", "x", 1), object("home", "y", 2))
		if got := f.last(&f.lists).Namespace; !f.HasSynced() || got != "home" {
			t.Errorf("HasSynced() = %v after a list in the namespace %q", f.HasSynced(), got)
		}
		f.wantHeard("add home/x@1", "add home/y@2")
		f.hold("home")
		f.wantSynced()
		f.page(20, "", object("home", "x", 1), object("home", "z", 15))
		f.wantSynced("home")
		f.hold()
		f.wantHeard("add home/z@15", "missed home/y@2")
		f.wantCached("home/x", "home/z")
	})
}

func TestEmptiedPageKeepsTokenAndVersion(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("c")
		f.page(20, "token", object("b", "x", 2))
		if got := f.last(&f.lists).Options.Continue; got != "token" {
			t.Errorf("continued with %q", got)
		}
		f.page(20, "more", object("c", "x", 3))
		f.page(20, "", object("d", "x", 4))
		f.wantCached("c/x")
		if got := f.last(&f.watches).Options.ResourceVersion; got != "20" || f.Stats().Dropped != 3 {
			t.Errorf("watching from %q with %d dropped, want 20 and 3", got, f.Stats().Dropped)
		}
	})
}

func TestBookmarksAndErrorsPassTheFilter(t *testing.T) {
	errs := make(chan error, 10)
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.event(watch.Bookmark, object("", "", 30))
		time.Sleep(time.Minute)
		if got := f.last(&f.watches).Options; got.ResourceVersion != "30" || !got.AllowWatchBookmarks || f.LastSyncResourceVersion() != "30" {
			t.Errorf("resumed with %+v at %s, want the bookmark's version", got, f.LastSyncResourceVersion())
		}
		f.failWatch(apierrors.NewInternalError(errors.New("boom")))
		if len(errs) != 1 || !apierrors.IsInternalError(<-errs) {
			t.Error("the watch error handler did not get the error")
		}
	}, func(i *Informer) { _ = i.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { errs <- err }) })
}

func TestExpiredWatchDuringARangeChange(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		f.hold("a", "b")
		f.page(11, "", object("b", "x", 2), object("b", "y", 3))
		f.wantHeard("add b/x@2", "add b/y@3")
		f.failWatch(apierrors.NewResourceExpired("too old"))
		f.hold("b")
		f.page(50, "", object("b", "y", 40))
		f.wantHeard("update b/y@40", "missed b/x@2")
		f.wantCached("b/y")
	})
}

func TestFailuresAreReportedAndRetried(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		wantErr := func(want error) {
			t.Helper()
			f.pass()
			f.wantSynced("a")
			if err := f.Status().Err; !errors.Is(err, want) {
				t.Errorf("Status().Err = %v, want %v", err, want)
			}
		}
		listErr, watchErr := errors.New("no list"), errors.New("no watch")
		f.hold("a", "b")
		f.page(20, "more", object("b", "gone", 2))
		for range 5 {
			f.pages <- page{err: listErr}
		}
		wantErr(listErr)
		f.locked(func() { f.watchErr = watchErr })
		f.page(30, "", object("b", "x", 3))
		wantErr(watchErr)

		f.locked(func() { f.watchErr = nil })
		f.page(40, "", object("a", "x", 1), object("b", "x", 3))
		f.wantSynced("a")
		f.event(watch.Bookmark, object("", "", 40))
		f.wantSynced("a", "b")
		f.wantCached("a/x", "b/x")
	})
}

func TestStopWithAnEventInHandLeaksNothing(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		for version := range 50 {
			f.watcher.Modify(new(object("a", "x", 11+version)))
		}
		t.Cleanup(func() {
			synctest.Wait()
			if !f.watcher.IsStopped() || !f.IsStopped() {
				t.Error("the watch or the informer was not stopped")
			}
		})
	})
}

func TestGivenRangeIsFreed(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b", "c")
		f.page(20, "", object("b", "x", 2), object("c", "x", 3))
		given, _ := f.lister.ConfigMaps("b").Get("x")
		pointer := weak.Make(given)
		f.hold("a", "c")
		runtime.GC()
		if pointer.Value() != nil {
			t.Error("an evicted object is still in memory")
		}
	})
}

func TestFilterDoesNotAllocate(t *testing.T) {
	f := New(Config{Key: hashrange.UID, Support: support(true)}).feed
	f.watcher.stream = &stream{ranges: only("a"), sent: scope{method: method{shard: "selector"}}}
	event := watch.Event{Type: watch.Added, Object: new(object("b", "x", 1))}
	if n := testing.AllocsPerRun(100, func() { f.forward(t.Context(), event) }); n != 0 || f.reads.source.dropped.Load() == 0 {
		t.Errorf("%v allocations for %d dropped events, want none", n, f.reads.source.dropped.Load())
	}
}
