// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

func (f *fixture) wantFailing(want bool) {
	f.t.Helper()
	if s := f.Status(); s.FailingSince.IsZero() == want || want && s.Err == nil {
		f.t.Errorf("failing since %v with %v, want failing: %v", s.FailingSince, s.Err, want)
	}
}

func (f *fixture) wantLists(want int) {
	f.t.Helper()
	if got := f.count(&f.lists); got != want {
		f.t.Fatalf("%d lists, want %d", got, want)
	}
}

func TestQuietCacheIsNeitherFailingNorReadAgain(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		for range 60 {
			time.Sleep(time.Minute)
			// A load balancer cuts an idle connection now and then.
			f.locked(func() { f.watcher.Stop() })
			f.pass()
			f.wantFailing(false)
		}
		f.wantLists(1)
	})
}

func TestFakeClientsWatchIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{Key: hashrange.Namespace, Fixed: only("a"), EndlessWatches: true})
		f.locked(func() { f.watchStalls = true })
		f.page(10, "")
		time.Sleep(time.Hour)
		if f.wantFailing(false); f.count(&f.watches) != 1 {
			t.Errorf("%d watches, want one", f.count(&f.watches))
		}
	})
}

func TestWatchesThatBringNothingLeadToAFreshRead(t *testing.T) {
	for name, fault := range map[string]func(f *fixture, on bool){
		"refused":    func(f *fixture, on bool) { f.watchErr = map[bool]error{true: errors.New("no")}[on] },
		"never open": func(f *fixture, on bool) { f.watchHangs = on },
		"never end":  func(f *fixture, on bool) { f.watchStalls = on },
	} {
		t.Run(name, func(t *testing.T) {
			holding(t, byNamespace, func(_ *testing.T, f *fixture) {
				f.locked(func() { fault(f, true) })
				for deadline := time.Now().Add(3 * time.Minute); f.count(&f.lists) == 1 && time.Now().Before(deadline); {
					f.pass()
				}
				f.wantLists(2)
				f.wantFailing(true)

				f.locked(func() { fault(f, false) })
				f.page(20, "", object("a", "x", 15))
				f.wantHeard("update a/x@15")
				f.wantFailing(true) // until a watch has proved itself
				f.pass()
				f.wantFailing(false)
			})
		})
	}
}

func TestErrorInTheStreamLeadsToAFreshRead(t *testing.T) {
	holding(t, byNamespace, func(_ *testing.T, f *fixture) {
		f.failWatch(apierrors.NewInternalError(errors.New("unable to decode an event")))
		f.wantLists(2)
		// A read that is merely long is no failure.
		f.wantFailing(false)
		f.page(20, "", object("a", "y", 15))
		f.wantHeard("add a/y@15", "missed a/x@1")
	})
}

func TestVersionThatGoesBackwardsLeadsToAFreshRead(t *testing.T) {
	holding(t, Config{Key: hashrange.UID}, func(_ *testing.T, f *fixture) {
		f.hold("a", "old")
		f.page(10, "")
		f.event(watch.Modified, object("a", "x", 500))
		time.Sleep(5 * time.Second)
		f.locked(func() { f.version = 100; f.watcher.Stop() })
		f.pass()
		f.wantLists(3)
		// An earlier object of the same name is back.
		restored := object("a", "x", 7)
		restored.UID = "old"
		f.page(100, "", restored)
		f.event(watch.Added, object("a", "new", 101))
		f.wantHeard("update a/x@500", "missed a/x@500", "add a/x@7", "add a/new@101")
	})
}

func TestExpiredContinueTokenLeadsToOneRequestForAll(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		f.page(20, "token", object("b", "gone", 2))
		f.pages <- page{err: apierrors.NewResourceExpired("too old")}
		f.pass()
		if got := f.last(&f.lists).Options; got.Limit != 0 || got.Continue != "" {
			t.Errorf("listed with %+v, want no limit", got)
		}
		f.page(30, "", object("b", "x", 3))
		f.wantCached("a/x", "b/x")
		if f.hold("a", "b", "c"); f.last(&f.lists).Options.Limit == 0 {
			t.Error("the next read has no pages either")
		}
	})
}

func TestFailedPageIsAskedForAgain(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		f.page(20, "token", object("b", "x", 2))
		f.pages <- page{err: apierrors.NewServiceUnavailable("busy")}
		if f.pass(); f.last(&f.lists).Options.Continue != "token" {
			t.Error("the read began again")
		}
		f.page(20, "")
		f.wantSynced("a", "b")
	})
}

func TestReadsThatKeepFailingBackOff(t *testing.T) {
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		f.hold("a", "b")
		for end := time.Now().Add(time.Hour); time.Now().Before(end); {
			f.pages <- page{err: errors.New("no")}
		}
		// A Reflector's waits settle at 30 to 60 s.
		n := f.count(&f.lists)
		if n > 100 || n < 60 {
			t.Errorf("%d lists in an hour", n)
		}
		synctest.Wait()
		f.Retry()
		synctest.Wait()
		f.wantLists(n + 1)
	})
}

func TestRecreatedNamesShareABarrier(t *testing.T) {
	holding(t, Config{Key: hashrange.UID}, func(t *testing.T, f *fixture) {
		var before, after []corev1.ConfigMap
		for i := range 2000 {
			before, after = append(before, object("b", fmt.Sprint(i), 11)), append(after, object("b", fmt.Sprint(i), 21))
			after[i].UID = "c"
		}
		f.hold("b", "c")
		f.page(20, "", before...)
		f.failWatch(apierrors.NewResourceExpired("too old"))
		f.locked(func() { f.heard = nil })
		barriers := f.feed.sink.outlet.barriers
		f.page(30, "", after...)
		if missed := strings.Count(strings.Join(f.heard, " "), "missed"); missed != 2000 || f.feed.sink.outlet.barriers-barriers > 2 {
			t.Errorf("%d deletions took %d passes over the cache", missed, f.feed.sink.outlet.barriers-barriers)
		}
	})
}

func TestCountsAreFewAndFollowTheCache(t *testing.T) {
	l := newLedger(hashrange.UID)
	l.share = hashrange.All()
	// The split is in the middle of a bin.
	kept := hashrange.Set{{First: 1<<63 + 1<<49, Last: 1<<64 - 1}}
	want := 0
	for i := range uint64(100_000) {
		obj := object("a", fmt.Sprint(i), 1)
		e := entry{Place: hashrange.At(i * 0x9e3779b97f4a7c15)}
		l.put(keyOf(&obj), e)
		if l.put(keyOf(&obj), e); i%10 == 0 {
			l.remove(keyOf(&obj))
		} else if kept.Has(e.Hash) {
			want++
		}
	}
	if n := len(l.allCounts()); n > 1<<14 {
		t.Errorf("%d counts for %d objects", n, l.size())
	}
	l.keep(kept, func(_ types.NamespacedName, place hashrange.Place) bool { return place.In(kept) })
	got := 0
	for _, c := range l.allCounts() {
		if kept.Has(c.Hash) {
			got += c.Objects
		}
	}
	if got != want || l.size() != want {
		t.Errorf("counted %d of %d objects in what was kept, want %d", got, l.size(), want)
	}
}

func TestUndecodableObjectIsLeftOutAndNotTakenForDeleted(t *testing.T) {
	cfg := byNamespace
	list := func(context.Context, Request) (*unstructured.UnstructuredList, error) {
		list := &unstructured.UnstructuredList{}
		return list, list.UnmarshalJSON([]byte(`{"kind":"ConfigMapList","apiVersion":"v1","metadata":{"resourceVersion":"10"},"items":[
			{"metadata":{"namespace":"a","name":"x","resourceVersion":"8"},"data":"not a map"},
			{"metadata":{"namespace":"a","name":"y","resourceVersion":"9"}},
			{"metadata":{"namespace":"elsewhere","name":"z","resourceVersion":"9"},"data":1}]}`))
	}
	badEvent := func(f *fixture, kind watch.EventType, version int) {
		obj := &unstructured.Unstructured{}
		text := fmt.Sprintf(`{"kind":"ConfigMap","metadata":{"namespace":"a","name":"x","resourceVersion":"%d"},"data":1}`, version)
		if err := obj.UnmarshalJSON([]byte(text)); err != nil {
			f.t.Fatal(err)
		}
		f.locked(func() { f.watcher.Action(kind, obj) })
		synctest.Wait()
	}
	for name, end := range map[string]func(*fixture){
		"mended":  func(f *fixture) { f.event(watch.Modified, object("a", "x", 11)); f.wantHeard("update a/x@11") },
		"evicted": func(f *fixture) { f.hold(); f.wantHeard() },
		"changed and deleted": func(f *fixture) {
			badEvent(f, watch.Modified, 11)
			f.wantHeard()
			badEvent(f, watch.Deleted, 12)
			f.wantHeard("missed a/x@1")
			f.wantLists(2)
		},
		"deleted unseen": func(f *fixture) {
			f.failWatch(apierrors.NewInternalError(errors.New("unable to decode an event")))
			f.page(20, "", object("a", "y", 9))
			f.wantHeard("missed a/x@1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg.Lenient = &Lenient{List: list, Example: &corev1.ConfigMap{}}
			holding(t, cfg, func(t *testing.T, f *fixture) {
				f.failWatch(apierrors.NewInternalError(errors.New("unable to decode an event")))
				f.pages <- page{err: errors.New("cannot unmarshal")}
				synctest.Wait()
				f.wantHeard("add a/y@9")
				if diff := cmp.Diff(Undecodable{Keys: []string{"a/x"}, Hashes: only("a")}, f.Status().Undecodable); diff != "" {
					t.Errorf("Undecodable (-want +got):\n%s", diff)
				}
				if _, err := f.lister.ConfigMaps("a").Get("x"); err == nil || apierrors.IsNotFound(err) {
					t.Errorf("Get() error = %v, want neither the old object nor NotFound", err)
				}
				if end(f); len(f.Status().Undecodable.Keys) > 0 {
					t.Errorf("still undecodable: %v", f.Status().Undecodable)
				}
			})
		})
	}
}
