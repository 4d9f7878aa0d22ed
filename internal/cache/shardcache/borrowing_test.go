// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/cache/readers"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// borrowing runs test on a replica that holds a, of the namespaces a, b and c with an object x each.
func borrowing(t *testing.T, cfg Config, test func(*testing.T, *replica), prepare ...func(*replica)) {
	synctest.Test(t, func(t *testing.T) {
		server := newHistory()
		server.prompt = true
		server.pageSize = 500
		for _, key := range []string{"a/x", "b/x", "c/x"} {
			server.put(key)
		}
		cfg.Support = support(true)
		r := newReplica(t, server, cfg)
		for _, p := range prepare {
			p(r)
		}
		r.start()
		r.assign(only("a"), nil)
		test(t, r)
	})
}

// reconcile runs do for the key a/key.
func (r *replica) reconcile(do func()) error {
	subject := readers.Subject{Key: types.NamespacedName{Namespace: "a", Name: "key"}, Place: hashrange.At(hashrange.Hash("a"))}
	return r.table.Reconcile(context.Background(), subject, func(context.Context) bool {
		do()
		return true
	})
}

func (r *replica) get(key string) error {
	name := ParseKey(key)
	_, err := r.lister.ConfigMaps(name.Namespace).Get(name.Name)
	return err
}

func (r *replica) count(namespace string) int {
	all, _ := r.lister.ConfigMaps(namespace).List(labels.Everything())
	return len(all)
}

func (r *replica) setDown(err error) {
	r.server.locked(func() { r.server.down = err })
}

func (r *replica) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestLoanLastsUntilTheKeyReadsNoMore(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		_ = r.reconcile(func() { _ = r.get("b/absent") })
		r.wait(24 * time.Hour)
		r.wantCached("a/x", "b/x")
		if got := r.Status().Borrowed; got.Objects != 1 || got.Bytes == 0 || got.Whole || r.Stats().Objects != 1 {
			t.Errorf("Borrowed = %+v, with %+v", got, r.Stats())
		}

		_ = r.reconcile(func() {})
		r.wait(r.cfg.Readers.Linger() / 2)
		r.wantCached("a/x", "b/x")
		r.wait(2 * r.cfg.Readers.Linger())
		r.wantCached("a/x")
	})
}

func TestWhatWasReadInTheShareStaysWhenItsRowGoes(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		forgotten := make(chan string, 10)
		OnEviction(r.GetStore(), func(key types.NamespacedName) { forgotten <- key.String() })
		r.assign(only("a", "b", "c"), nil)
		r.wait(time.Minute)
		_ = r.reconcile(func() { _ = r.get("b/x") })
		lists := r.server.lists

		r.assign(only("a"), nil)
		r.server.put("b/y")
		r.wantCached("a/x", "b/x", "b/y")
		if r.server.lists != lists || len(forgotten) != 2 {
			t.Errorf("%d lists and %d calls of the hook; want none, and one for each key that has left", r.server.lists-lists, len(forgotten))
		}
		r.assign(nil, nil)
		r.wantCached()
	})
}

func TestBackgroundLoanEndsWhenItIsIdle(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		go r.cfg.Readers.ExpireBackground(t.Context(), time.Hour)
		for range 5 {
			_ = r.get("b/x")
			r.wait(time.Hour - time.Minute)
			r.wantCached("a/x", "b/x")
		}
		r.wait(2 * time.Hour)
		r.wantCached("a/x")
	})
}

func TestGetReturnsTheCauseAndListWaits(t *testing.T) {
	for _, cause := range []error{apierrors.NewServiceUnavailable("it is down"), apierrors.NewNotFound(corev1.Resource("configmaps"), "")} {
		borrowing(t, byNamespace, func(t *testing.T, r *replica) {
			r.setDown(cause)
			failure := r.reconcile(func() {
				if err := r.get("b/x"); err == nil || apierrors.IsNotFound(err) || !strings.Contains(err.Error(), cause.Error()) {
					t.Errorf("Get(): %v, want the cause, and not NotFound", err)
				}
			})
			if s := r.Status(); failure == nil || s.Err != nil || !s.Synced.Equal(only("a")) {
				t.Errorf("the reconcile ended with %v, and the status is %+v; want it to fail, and the share to work on", failure, s)
			}

			time.AfterFunc(time.Hour, func() { r.setDown(nil) })
			if in, all := r.count("b"), r.count(""); in != 1 || all != 3 {
				t.Errorf("the Lists have %d and %d objects, want 1 and 3", in, all)
			}
		})
	}
}

func TestGetDoesNotWaitOutTheBackOff(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		r.setDown(errors.New("down"))
		_ = r.get("b/x")
		r.wait(time.Hour)
		r.setDown(nil)
		if began, err := time.Now(), r.get("b/x"); err != nil || time.Since(began) > 0 {
			t.Errorf("Get(): %v after %v", err, time.Since(began))
		}
	})
}

func TestGetGivesUpOnASilentServer(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		r.server.locked(func() { r.server.prompt = false })
		if began, err := time.Now(), r.get("b/x"); err == nil || apierrors.IsNotFound(err) || time.Since(began) != getPatience {
			t.Errorf("Get(): %v after %v", err, time.Since(began))
		}
	})
}

func TestListThatCannotEndLetsTheProcessExit(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		r.setDown(errors.New("down"))
		time.AfterFunc(time.Minute, r.stop)
		err := r.reconcile(func() { t.Errorf("the List returned %d objects", r.count("b")) })
		if err == nil || !strings.Contains(err.Error(), errStopped.Error()) {
			t.Errorf("the reconcile ended with %v", err)
		}
	})
}

func TestNamesThatCannotExistCostNoRequest(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		lists := r.server.lists
		for _, namespace := range []string{"..", "a,b=c", "B", "b ", "a%2Fb", strings.Repeat("x", 64)} {
			if _, err := r.lister.ConfigMaps(namespace).Get("x"); !apierrors.IsNotFound(err) || r.count(namespace) != 0 {
				t.Errorf("in the namespace %q: %v", namespace, err)
			}
		}
		if err := r.get("x"); !apierrors.IsNotFound(err) || r.server.lists != lists {
			t.Errorf("%v after %d lists", err, r.server.lists-lists)
		}
	})
}

func TestManyFirstReadsShareWatches(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		const namespaces = 200
		for i := range namespaces {
			r.server.put(fmt.Sprint("n", i, "/x"))
		}
		r.wait(time.Minute)
		opened := r.server.opened
		var gets sync.WaitGroup
		for i := range namespaces {
			gets.Go(func() {
				if err := r.get(fmt.Sprint("n", i, "/x")); err != nil {
					t.Error(err)
				}
			})
			r.wait(time.Second / namespaces)
		}
		gets.Wait()
		r.wait(time.Second)
		r.server.remove("n199/x")
		synctest.Wait()
		if err := r.get("n199/x"); !apierrors.IsNotFound(err) || r.server.opened-opened > 4 {
			t.Errorf("%d watches were opened, and the last namespace's deletion gives %v", r.server.opened-opened, err)
		}
	})
}

func TestSystemNamespaceIsWatchedWhileItsRowIsGained(t *testing.T) {
	borrowing(t, Config{Key: hashrange.Namespace, Home: "b"}, func(t *testing.T, r *replica) {
		r.wait(time.Minute)
		r.setDown(errors.New("down"))
		r.assign(only("a", "b"), nil)
		r.server.put("b/y")
		synctest.Wait()
		if err := r.get("b/y"); err != nil {
			t.Errorf("Get(): %v, want the object", err)
		}
	})
}

func TestGainedKeyReadsNothingOlderThanItsAdmission(t *testing.T) {
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		r.assign(only("b"), nil)
		r.wait(time.Minute)
		// The watch lags behind what the key's last owner wrote.
		r.server.locked(func() { r.server.prompt = false })
		r.server.put("b/y")
		r.assign(only("a", "b"), nil)
		r.server.answer(func(int) int { return 0 }, nil)
		synctest.Wait()
		if !r.Status().Synced.Equal(only("a", "b")) {
			t.Fatal("the gain waits for the watch")
		}
		time.AfterFunc(time.Second, func() { r.server.send(true) })
		_ = r.reconcile(func() {
			if err := r.get("b/y"); err != nil {
				t.Errorf("Get(): %v, want the object", err)
			}
		})
	})
}

func TestWalksBorrowNothing(t *testing.T) {
	var seen []int
	walk := func(r *replica) {
		r.addHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { seen = append(seen, r.count("")+r.count("c")) }})
	}
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		_ = r.reconcile(func() { _ = r.get("b/x") })
		synctest.Wait()
		_ = r.cfg.Readers.Promote(func() { seen = append(seen, r.count("")) })
		_ = r.reconcile(func() { seen = append(seen, len(r.GetStore().List())) })
		if diff := cmp.Diff([]int{1, 2, 1, 2}, seen); diff != "" {
			t.Errorf("a handler twice, Promote and the store saw (-want +got):\n%s", diff)
		}
		r.wantCached("a/x", "b/x")
	}, walk)
}

func TestShareListsBorrowNothing(t *testing.T) {
	borrowing(t, Config{Key: hashrange.Namespace, ShareLists: true}, func(t *testing.T, r *replica) {
		if in, all := r.count("b"), r.count(""); in != 1 || all != 1 {
			t.Errorf("the Lists have %d and %d objects, want b's, and the share", in, all)
		}
		r.wantCached("a/x", "b/x")
	})
}

func TestGoroutineThatAHandlerStartsIsNoWalk(t *testing.T) {
	listed := 0
	start := func(r *replica) {
		r.addHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			if obj.(*corev1.ConfigMap).Namespace == "a" {
				var list sync.WaitGroup
				list.Go(func() { listed = r.count("") })
				list.Wait()
			}
		}})
	}
	borrowing(t, byNamespace, func(t *testing.T, _ *replica) {
		if listed != 3 {
			t.Errorf("it listed %d objects, want all", listed)
		}
	}, start)
}

// Knative Eventing drops a Trigger's events unless a Get finds its Broker.
func TestHandlerBorrowsOnlyForItsOwnObjects(t *testing.T) {
	answers := map[string]error{}
	filter := func(r *replica) {
		r.addHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			if peer, ok := map[string]string{"a": "b/x", "b": "c/x"}[obj.(*corev1.ConfigMap).Namespace]; ok {
				answers[peer] = r.get(peer)
			}
		}})
	}
	borrowing(t, byNamespace, func(t *testing.T, r *replica) {
		r.wait(24 * time.Hour)
		r.wantCached("a/x", "b/x")
		if answers["b/x"] != nil || !errors.Is(answers["c/x"], ErrNotHeld) {
			t.Errorf("the handler got %v", answers)
		}
		// No event comes of gaining what is cached.
		r.assign(only("b"), nil)
		r.wantCached("b/x", "c/x")
		if answers["c/x"] != nil {
			t.Errorf("the handler got %v", answers)
		}
	}, filter)
}

func TestUIDKeyFiltersAgainOnceNoNameIsBorrowed(t *testing.T) {
	borrowing(t, Config{Key: hashrange.UID}, func(t *testing.T, r *replica) {
		_ = r.reconcile(func() {
			if found, absent := r.get("b/x"), r.get("b/y"); found != nil || !apierrors.IsNotFound(absent) {
				t.Errorf("the Gets ended with %v and %v", found, absent)
			}
		})
		r.server.put("b/y")
		r.wantCached("b/x", "b/y")
		r.assign(only("other"), nil)
		r.wantCached()
		if got := r.Status().Filtering; got != "range" {
			t.Errorf("filtering by %s", got)
		}
	})
}

func TestOwnKeyIsNeverAnotherReplicasObject(t *testing.T) {
	borrowing(t, Config{Key: hashrange.UID}, func(t *testing.T, r *replica) {
		first := hashrange.Hash(string(uidOf(2)))
		r.assign(only(string(uidOf(2))), nil)
		_ = r.get("a/x")
		subject := readers.Subject{Key: ParseKey("a/x"), Place: hashrange.At(first), Primary: []readers.Lender{r.Lender()}}
		_ = r.table.Reconcile(t.Context(), subject, func(context.Context) bool {
			r.server.remove("a/x")
			r.server.put("a/x")
			r.wait(time.Minute)
			r.wantCached("a/x")
			if err := r.get("a/x"); !apierrors.IsNotFound(err) {
				t.Errorf("Get(): %v, want NotFound: another replica reconciles that object", err)
			}
			return true
		})
	})
}
