// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// The tests in this file have a read that takes longer than the server keeps history.

// underEachKeeper runs test on an informer that is about to read everything.
func underEachKeeper(t *testing.T, test func(*testing.T, *fixture)) {
	for name, cfg := range map[string]Config{
		"a gain": byNamespace, "a gain by owner": byOwner, "a first list": {Key: hashrange.Namespace, Fixed: hashrange.All()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, cfg, func(i *Informer) {
					if !cfg.Fixed.Empty() {
						i.Hold(hashrange.All(), nil)
					}
				})
				f.Hold(hashrange.All(), nil)
				synctest.Wait()
				test(t, f)
			})
		})
	}
}

func (f *fixture) wantWatchFrom(version string) {
	f.t.Helper()
	if got := f.last(&f.watches).Options.ResourceVersion; got != version {
		f.t.Errorf("the watch is from version %s, want %s", got, version)
	}
}

func (f *fixture) wantAllSynced() {
	f.t.Helper()
	if s := f.Status(); !s.Synced.Equal(hashrange.All()) || !f.HasSynced() {
		f.t.Errorf("it has not synced: %+v", s)
	}
}

func TestWatchFollowsALongRead(t *testing.T) {
	underEachKeeper(t, func(t *testing.T, f *fixture) {
		f.page(10, "more", object("a", "x", 1))
		f.wantWatchFrom("10")
		f.event(watch.Modified, object("a", "x", 11))
		f.event(watch.Modified, object("b", "changed", 12))
		f.event(watch.Deleted, object("b", "deleted", 13))
		f.event(watch.Bookmark, object("", "", 90))
		f.wantSynced()

		f.page(10, "", object("b", "changed", 2), object("b", "deleted", 3), object("b", "same", 4))
		f.wantAllSynced()
		f.wantCached("a/x", "b/changed", "b/same")
		if got, err := f.lister.ConfigMaps("b").Get("changed"); err != nil || got.ResourceVersion != "12" {
			t.Errorf("the page has replaced the event: %v, %v", got, err)
		}
		time.Sleep(time.Minute)
		f.wantWatchFrom("90")
	})
}

func TestDeletionAheadOfItsPageIsHeard(t *testing.T) {
	for _, cfg := range []Config{byNamespace, byOwner} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, cfg)
			f.Hold(hashrange.All(), nil)
			f.page(10, "more")
			f.event(watch.Deleted, object("b", "x", 13))
			f.page(10, "", object("b", "x", 3))
			f.wantHeard("add b/x@13", "delete b/x@13")
		})
	}
}

func TestReadGoesOnWhenItsTokenExpires(t *testing.T) {
	underEachKeeper(t, func(t *testing.T, f *fixture) {
		f.page(10, "old", object("a", "x", 1))
		expired := apierrors.NewResourceExpired("too old")
		expired.ErrStatus.Continue = "new"
		f.pages <- page{err: expired}
		f.pass()
		if got := f.last(&f.lists).Options.Continue; got != "new" {
			t.Fatalf("it went on with the token %q", got)
		}
		f.page(50, "", object("b", "x", 40))
		f.wantAllSynced()
		// What has happened to the first page since must not be skipped.
		f.wantWatchFrom("10")
		f.event(watch.Deleted, object("a", "x", 20))
		f.event(watch.Modified, object("b", "x", 30))
		f.wantCached("b/x")
		if got, err := f.lister.ConfigMaps("b").Get("x"); err != nil || got.ResourceVersion != "40" {
			t.Errorf("an old event has replaced the page: %v, %v", got, err)
		}
	})
}

func TestFailingWatchesDoNotRestartALongRead(t *testing.T) {
	underEachKeeper(t, func(_ *testing.T, f *fixture) {
		f.locked(func() { f.watchErr = errors.New("not today") })
		f.page(10, "more", object("a", "x", 1))
		time.Sleep(30 * time.Second)
		f.wantLists(2)
		f.wantSynced()
	})
}

func TestWatchThatKeepsExpiringMakesTheReadOneRequest(t *testing.T) {
	underEachKeeper(t, func(t *testing.T, f *fixture) {
		for _, paged := range []bool{true, false} {
			f.page(10, "more")
			f.failWatch(apierrors.NewResourceExpired("too old"))
			if got := f.last(&f.lists).Options; got.Continue != "" || (got.Limit > 0) != paged {
				t.Errorf("the next read has %+v; want pages: %v", got, paged)
			}
		}
	})
}

func TestHalfReadRangeIsReadAgainThoughWatched(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.failWatch(apierrors.NewResourceExpired("too old"))
		f.page(20, "more")
		f.pages <- page{err: apierrors.NewResourceExpired("no new token")}
		f.pass()
		if f.wantLists(4); t.Failed() {
			return
		}
		f.page(30, "", object("a", "y", 15))
		f.wantHeard("add a/y@15", "missed a/x@1")
	})
}

func TestEventsAfterARestoreAreNotTakenForOld(t *testing.T) {
	underEachKeeper(t, func(_ *testing.T, f *fixture) {
		f.page(100, "", object("a", "x", 90))
		f.failWatch(apierrors.NewResourceExpired("too old"))
		f.page(10, "more")
		f.wantWatchFrom("100")
		f.page(10, "", object("a", "x", 5))
		f.event(watch.Modified, object("a", "x", 11))
		f.wantHeard("add a/x@90", "update a/x@5", "update a/x@11")
	})
}
