// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/cache/exclusion"
	"github.com/knshard/knshard/internal/pure/filtering"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// excluding is for a server that cannot filter by range.
func excluding() Config {
	return Config{Key: hashrange.Namespace, Support: support(false), Names: &exclusion.Names{}}
}

func (f *fixture) wantExcluded(requests *[]Request, want string) {
	f.t.Helper()
	if got := strings.ReplaceAll(f.last(requests).Options.FieldSelector, "metadata.namespace!=", ""); got != want {
		f.t.Errorf("the request excludes %q, want %q", got, want)
	}
}

func (f *fixture) wantMode(want filtering.Mode) {
	f.t.Helper()
	if got := f.Status().Filtering; got != want {
		f.t.Errorf("filtering by %s, want %s", got, want)
	}
}

func TestExclusionsFollowTheRanges(t *testing.T) {
	holding(t, excluding(), func(_ *testing.T, f *fixture) {
		f.wantMode(filtering.ByNamespace)
		f.wantExcluded(&f.watches, "b")

		f.pass()
		f.event(watch.Added, object("c", "x", 11))
		f.wantExcluded(&f.watches, "b,c")
		if got := f.last(&f.watches).Options.ResourceVersion; got != "11" {
			f.t.Errorf("re-opened at %s, want 11", got)
		}

		f.hold("a", "c")
		f.wantExcluded(&f.lists, "a,b")
		f.page(20, "", object("c", "x", 11))
		f.wantExcluded(&f.watches, "b")

		f.hold("c")
		f.wantExcluded(&f.watches, "a,b")
		f.wantHeard("add c/x@11")
	})
}

func TestWatchIsCutShortOnlySoOften(t *testing.T) {
	holding(t, excluding(), func(t *testing.T, f *fixture) {
		for i := range 6000 {
			f.event(watch.Added, object(fmt.Sprint("new-", i), "x", 11+i))
			time.Sleep(10 * time.Millisecond)
		}
		if n := f.count(&f.watches) - 1; n > 18 || n < 10 {
			t.Errorf("%d watches in a minute of new namespaces", n)
		}
		f.wantLists(1)
		f.wantFailing(false)
	})
}

func TestWatchThatWasSlowToOpenIsKept(t *testing.T) {
	slow := func(i *Informer) {
		open := i.cfg.Watch
		i.cfg.Watch = func(ctx context.Context, r Request) (watch.Interface, error) {
			time.Sleep(2 * time.Second)
			return open(ctx, r)
		}
	}
	holding(t, excluding(), func(t *testing.T, f *fixture) {
		f.pass()
		before := f.count(&f.watches)
		if f.event(watch.Added, object("c", "x", 21)); f.watcher.IsStopped() || f.count(&f.watches) != before {
			t.Error("the watch was cut short after 8 s, though the next takes 2 s to open")
		}
	}, slow)
}

func TestReadWaitsForTheNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, listed := excluding(), make(chan struct{})
		cfg.WantNames = func() <-chan struct{} { return listed }
		f := newFixture(t, cfg)
		f.hold("a")
		f.wantLists(0)
		cfg.Names.Note("b")
		close(listed)
		synctest.Wait()
		f.wantExcluded(&f.lists, "b")
	})
}

func TestIgnoredSelectorsGiveWayToTheNextMode(t *testing.T) {
	cfg := excluding()
	cfg.Support = support(true)
	// The first page has an object from outside the shard selector.
	holding(t, cfg, func(_ *testing.T, f *fixture) {
		f.wantMode(filtering.ByNamespace)
		f.wantExcluded(&f.watches, "b")
		f.event(watch.Modified, object("b", "x", 11))
		f.wantMode(filtering.InClient)
		f.wantExcluded(&f.watches, "")
		f.wantCached("a/x")

		time.Sleep(firstRest + time.Minute)
		f.wantMode(filtering.ByRange)
	})
}
