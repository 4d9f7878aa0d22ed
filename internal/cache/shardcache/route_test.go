// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// preferPaths has an informer take a route wherever it may, however few its objects.
func preferPaths(i *Informer) {
	i.feed.reads.source.objectsPerPath = 0
}

// charted runs test on an informer that holds a, knows of b, and has watched up to version 15. The server is at 20.
func charted(t *testing.T, test func(*testing.T, *fixture)) {
	holding(t, excluding(), func(t *testing.T, f *fixture) {
		f.event(watch.Bookmark, object("", "", 15))
		f.locked(func() { f.version = 20 })
		// Otherwise so small a cache is read again, and not proved.
		f.feed.reads.costly = true
		test(t, f)
	}, preferPaths)
}

func (f *fixture) offer(values ...string) {
	f.Hold(only("a"), only(values...))
	time.Sleep(time.Second)
	synctest.Wait()
}

func (f *fixture) wantPath(want string) {
	f.t.Helper()
	if got := f.last(&f.lists).Namespace; got != want {
		f.t.Errorf("the last list took the path of %q, want %q", got, want)
	}
}

func TestRouteFindsANamespaceThatItDidNotKnow(t *testing.T) {
	charted(t, func(t *testing.T, f *fixture) {
		f.offer("b", "new")
		f.wantPath("b")
		if got := f.last(&f.lists).Options; got.ResourceVersion != "20" || got.ResourceVersionMatch != metav1.ResourceVersionMatchExact {
			t.Errorf("listed with %+v", got)
		}
		if got := f.last(&f.watches).Options.ResourceVersion; got != "15" {
			t.Errorf("the watch is from %s", got)
		}
		f.event(watch.Added, object("new", "x", 16))
		f.event(watch.Deleted, object("b", "gone", 17))
		f.page(20, "", object("b", "x", 2))
		f.wantLists(2)

		f.hold("a", "b", "new")
		f.event(watch.Added, object("new", "y", 18))
		f.wantSynced("a")
		f.event(watch.Bookmark, object("", "", 20))
		f.wantSynced("a", "b", "new")
		f.wantHeard("add new/x@16", "add b/x@2", "add new/y@18")
		f.wantCached("a/x", "b/x", "new/x", "new/y")
	})
}

func TestRouteGoesBackForWhatTheWatchHasDropped(t *testing.T) {
	charted(t, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		list := f.cfg.List
		f.cfg.List = func(ctx context.Context, r Request) (runtime.Object, error) {
			<-release
			return list(ctx, r)
		}
		f.offer("new")
		f.event(watch.Added, object("new", "x", 16))
		close(release)
		synctest.Wait()
		if got := f.last(&f.watches).Options.ResourceVersion; got != "15" {
			t.Errorf("the watch is from %s", got)
		}
		f.event(watch.Added, object("new", "x", 16))
		f.wantCached("a/x", "new/x")
		f.wantLists(1)
	})
}

func TestRouteKnowsTheNamespacesOfEvents(t *testing.T) {
	charted(t, func(_ *testing.T, f *fixture) {
		f.event(watch.Added, object("c", "x", 16))
		f.offer("c")
		f.wantPath("c")
	})
}

func TestScanWhereARouteCouldMissANamespace(t *testing.T) {
	for name, gain := range map[string]func(*fixture){
		"it is held at once": func(f *fixture) { f.hold("a", "b") },
		"the watch has had a gap": func(f *fixture) {
			f.hold()
			f.Hold(nil, only("b"))
			synctest.Wait()
		},
		"a route has failed": func(f *fixture) {
			f.offer("b")
			f.event(watch.Bookmark, object("", "", 20))
			f.pages <- page{list: &corev1.ConfigMapList{}, err: apierrors.NewBadRequest("no exact versions")}
			f.pass()
		},
	} {
		t.Run(name, func(t *testing.T) {
			charted(t, func(_ *testing.T, f *fixture) {
				gain(f)
				f.wantPath("")
				f.wantExcluded(&f.lists, "a")
			})
		})
	}
}

func TestScanOfFewObjectsIsCheaperThanPaths(t *testing.T) {
	holding(t, excluding(), func(_ *testing.T, f *fixture) {
		f.offer("b")
		f.wantLists(2)
		f.wantPath("")
	})
}

func TestChart(t *testing.T) {
	for name, tc := range map[string]struct {
		steps func(*chart)
		// want is empty if it is not complete.
		want string
	}{
		"a read, and a watch from there":    {func(*chart) {}, "20"},
		"a watch that goes back":            {func(c *chart) { c.watch(1, "15"); c.advance(1, "16") }, "20"},
		"a watch from before the first":     {func(c *chart) { c.watch(1, "5"); c.advance(1, "12") }, "12"},
		"one that has not reached the read": {func(c *chart) { c.watch(1, "5") }, ""},
		"a gap":                             {func(c *chart) { c.watch(1, "21"); c.advance(1, "30") }, ""},
		"a read after a gap":                {func(c *chart) { c.watch(1, "21"); c.read(1, "25"); c.advance(1, "30") }, "30"},
		"a forgotten name":                  {func(c *chart) { c.watch(2, "20"); c.advance(2, "30") }, ""},
		"a read from before that":           {func(c *chart) { c.watch(2, "20"); c.read(1, "25"); c.advance(2, "30") }, ""},
		"a watch from before that":          {func(c *chart) { c.read(2, "25"); c.advance(1, "30") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var c chart
			c.read(1, "10")
			c.watch(1, "10")
			c.advance(1, "20")
			tc.steps(&c)
			if got, ok := c.completeAt(c.generation); ok != (tc.want != "") || ok && got != tc.want {
				t.Errorf("complete at %s: %v, want %q", got, ok, tc.want)
			}
			if _, ok := c.completeAt(c.generation + 1); ok {
				t.Error("complete for names of which one has been forgotten")
			}
		})
	}
}
