// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/sharding"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

var errNotServed = apierrors.NewNotFound(corev1.Resource("configmaps"), "")

func (f *fixture) wantActive(want bool) {
	f.t.Helper()
	if s := f.Status(); s.Active != want {
		f.t.Errorf("Active is %v, with %+v", s.Active, s)
	}
}

func TestLateInformerCountsOnceItHasEveryRange(t *testing.T) {
	for name, before := range map[string]hashrange.Set{"gained": nil, "won": only("b")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, byNamespace, func(i *Informer) { i.Hold(only("a"), before) })
				// The other caches admit b during its first read.
				f.hold("a", "b")
				f.page(10, "", object("a", "x", 1))
				if f.wantActive(false); f.HasSynced() {
					t.Fatal("it has synced without a range whose keys are at work")
				}
				f.locked(func() { f.watchHangs = true })
				f.page(20, "", object("b", "x", 15))
				f.wantActive(true)
				f.wantSynced("a", "b")
				f.wantCached("a/x", "b/x")
			})
		})
	}
}

func TestTypeThatWasNeverServedAnswersAsStock(t *testing.T) {
	for name, held := range map[string]hashrange.Set{"with ranges": only("a"), "with none": nil} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newHistory()
				server.prompt, server.down = true, errNotServed
				r := newReplica(t, server, Config{Key: hashrange.Namespace})
				r.assign(held, nil)
				r.start()
				all, _ := r.lister.List(labels.Everything())
				_, err := r.lister.ConfigMaps("b").Get("x")
				if r.Status().Active || r.HasSynced() || len(all) > 0 || !apierrors.IsNotFound(err) {
					t.Errorf("got %+v, synced: %v, with the answers %v and %v", r.Status(), r.HasSynced(), all, err)
				}

				server.put("b/x")
				server.locked(func() { server.down = nil })
				time.Sleep(time.Minute)
				if _, err := r.lister.ConfigMaps("b").Get("x"); err != nil || !r.Status().Active {
					t.Errorf("once it is served, got %v with %+v", err, r.Status())
				}
			})
		})
	}
}

func TestBriefNotFoundIsNoAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newHistory()
		server.prompt = true
		r := newReplica(t, server, Config{Key: hashrange.Namespace})
		r.start()
		server.locked(func() { server.down = errNotServed })
		r.assign(only("a"), nil)
		if _, err := r.lister.ConfigMaps("a").Get("x"); err == nil || apierrors.IsNotFound(err) {
			t.Errorf("a false NotFound: %v", err)
		}
		// This waits until it is clear that the resource is gone.
		if all, _ := r.lister.ConfigMaps("a").List(labels.Everything()); len(all) > 0 || r.Status().Active {
			t.Errorf("got %v with %+v", all, r.Status())
		}
	})
}

func TestNotFoundForALoanDoesNotLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newHistory()
		server.prompt = true
		r := newReplica(t, server, Config{Key: hashrange.Namespace})
		r.start()
		for _, down := range []error{errNotServed, nil} {
			server.locked(func() { server.down = down })
			_, _ = r.lister.ConfigMaps("a").Get("x")
		}
		if !r.Status().Active {
			t.Error("the next gain would not wait for it")
		}
	})
}

func TestListOfTheShareWaitsForAKeyThatCameWithoutIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cfg := newHistory(), byOwner
		server.prompt, cfg.ShareLists = true, true
		server.put("n/a")
		r := newReplica(t, server, cfg)
		r.start()
		list := func(name string) (found int, err error) {
			subject := readers.Subject{Key: ParseKey("n/" + name), Place: byOwner.Place(new(object("n", name, 0)))}
			err = r.table.Reconcile(t.Context(), subject, func(context.Context) bool {
				all, _ := r.lister.List(labels.Everything())
				found = len(all)
				return true
			})
			return found, err
		}
		server.locked(func() { server.down = errNotServed })
		r.assign(only("a"), nil)
		time.AfterFunc(time.Second, func() { server.locked(func() { server.down = nil }) })
		if found, err := list("a"); found != 1 || err != nil {
			t.Errorf("a partial List: %d objects, %v", found, err)
		}
		r.stop()
		synctest.Wait()
		if _, err := list("b"); err == nil {
			t.Error("a partial List from a stopped informer")
		}
	})
}

func TestDeletedCRDHoldsNoKeyBack(t *testing.T) {
	for name, emptied := range map[string]bool{"its objects went first": true, "objects are left": false} {
		t.Run(name, func(t *testing.T) {
			holding(t, byNamespace, func(_ *testing.T, f *fixture) {
				if emptied {
					f.event(watch.Deleted, object("a", "x", 11))
				}
				f.locked(func() { f.refuse = func(Request) error { return errNotServed } })
				time.Sleep(2 * time.Minute)
				f.wantActive(!emptied)

				f.locked(func() { f.refuse = nil })
				f.hold("a", "b")
				f.wantActive(!emptied)
				f.page(20, "", object("b", "x", 15))
				f.pass()
				f.wantActive(true)
				f.wantSynced("a", "b")
			})
		})
	}
}

func TestHooksAreCalledOnceThoughItIsRunTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts, stops int
		r := newReplica(t, newHistory(), Config{Key: hashrange.Namespace, Starts: func() { starts++ }, Stops: func() { stops++ }})
		r.addHandler(cache.ResourceEventHandlerFuncs{})
		r.start()
		second := make(chan struct{})
		close(second)
		r.Run(second)
		if synctest.Wait(); starts != 1 || stops != 0 {
			t.Errorf("%d starts and %d stops after a second Run", starts, stops)
		}
		r.stop()
		if synctest.Wait(); stops != 1 || r.HasHandlers() {
			t.Errorf("%d stops; it has handlers: %v", stops, r.HasHandlers())
		}
	})
}

func TestShardSelectorOfClientGoIsRefused(t *testing.T) {
	if New(byNamespace).SetShardSelector(sharding.Everything()) == nil {
		t.Error("it was accepted")
	}
}

func TestObjectThatTheTransformFailsForIsShown(t *testing.T) {
	failing := func(i *Informer) {
		_ = i.SetTransform(func(obj any) (any, error) {
			if obj.(metav1.Object).GetResourceVersion() == "13" {
				return nil, errors.New("unlucky")
			}
			return obj, nil
		})
	}
	holding(t, byNamespace, func(t *testing.T, f *fixture) {
		want := func(key string) {
			t.Helper()
			name, got := ParseKey(key), f.Status().Undecodable
			_, err := f.lister.ConfigMaps(name.Namespace).Get(name.Name)
			if !got.has(key) || !got.Hashes.Empty() || err == nil || apierrors.IsNotFound(err) || len(f.logs.TakeAll()) != 1 {
				t.Errorf("%s is not shown once: %+v, and Get gives %v", key, got, err)
			}
		}
		f.event(watch.Modified, object("a", "x", 13))
		want("a/x")
		f.wantCached("a/x")
		f.event(watch.Modified, object("a", "x", 14))

		f.hold("a", "b")
		f.page(20, "", object("b", "x", 13), object("b", "y", 2))
		want("b/x")
		f.wantSynced("a", "b")
		f.event(watch.Modified, object("b", "x", 21))
		if got := f.Status().Undecodable; len(got.Keys)+len(got.Hashes) > 0 {
			t.Errorf("mended objects are still shown: %+v", got)
		}
		f.wantHeard("update a/x@14", "add b/y@2", "add b/x@21")
	}, failing)
}
