// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica"
)

const (
	// liveKeys is how many objects there are, from a/0 on. A reconcile of one takes work.
	liveKeys = 200
	work     = 3 * time.Second
)

// mourner is a controller with one worker, which observes deletions.
type mourner struct {
	*wrapped
	informer *replica.Informer
	events   chan watch.Event
	// failures is how many more observations fail, and reconciled counts the reconciles of live objects.
	failures, reconciled atomic.Int32
	observed             sync.Map
}

type reconcileFunc struct {
	*recorder
	do func(key string) error
}

func (r reconcileFunc) Reconcile(_ context.Context, key string) error { return r.do(key) }

// pod's UID is its namespace, so that one set of ranges serves both keys.
func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, UID: "a", ResourceVersion: "1"}}
}

func keyIn(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "a", Name: name}
}

func mourning(t *testing.T, test func(*testing.T, *mourner)) {
	for _, key := range []hashrange.Key{hashrange.Namespace, hashrange.UID} {
		t.Run(string(key), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newMourner(t, key)) })
		})
	}
}

func newMourner(t *testing.T, key hashrange.Key) *mourner {
	m := &mourner{events: make(chan watch.Event)}
	// The objects are in a replica of their own, which needs no server.
	r, err := replica.New(t.Context(), nil, replica.Settings{Mode: replica.Mode{Key: key, Fixed: ranges("a")}}, replica.Frontend{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	client := replica.Client{
		List: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
			for i := range liveKeys {
				list.Items = append(list.Items, *pod(strconv.Itoa(i)))
			}
			return list, nil
		},
		Watch: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return watch.NewProxyWatcher(m.events), nil
		},
	}
	m.informer = r.NewInformer(replica.Source{
		Object: &corev1.Pod{}, Namespaced: true,
		Client:  func(string) replica.Client { return client },
		Options: func(r shardcache.Request) metav1.ListOptions { return r.Options },
	}, 0)
	gate, err := r.NewGate(replica.Controller{Primary: &corev1.Pod{}})
	if err != nil {
		t.Fatal(err)
	}
	go m.informer.RunWithContext(t.Context())
	m.wrapped = newWrappedAs(t, func(r *recorder) controller.Reconciler {
		r.PromoteFunc = nil
		return reconcileFunc{r, m.reconcile}
	})
	synctest.Wait()
	m.leased().objects = objects{m.informer}
	m.leased().gate.Keys = gate.Keys
	return m
}

func (m *mourner) leased() *leased {
	return m.impl.Reconciler.(*leased)
}

func (m *mourner) reconcile(key string) error {
	if _, exists := m.informer.Peek(shardcache.ParseKey(key)); exists {
		select {
		case <-time.After(work):
		case <-m.t.Context().Done():
		}
		m.reconciled.Add(1)
		return nil
	}
	if m.failures.Add(-1) >= 0 {
		return errors.New("not yet")
	}
	m.observed.Store(key, true)
	return nil
}

// remove deletes an object, and enqueues its key as a handler would.
func (m *mourner) remove(name string) {
	gone := pod(name)
	gone.ResourceVersion = "2"
	m.events <- watch.Event{Type: watch.Deleted, Object: gone}
	synctest.Wait()
	m.impl.EnqueueKey(keyIn(name))
	synctest.Wait()
}

func (m *mourner) enqueueAll() {
	for i := range liveKeys {
		m.impl.EnqueueKey(keyIn(strconv.Itoa(i)))
	}
	synctest.Wait()
}

// flush starts one of a. Its result tells whether it has ended in a leaver's time, and fails the test if a key had not been observed by then.
func (m *mourner) flush(observed ...string) (ended func() bool) {
	ctx, cancel := context.WithTimeout(m.t.Context(), 18*time.Second)
	var done atomic.Bool
	m.engine.Flush(ctx, ranges("a"), func() {
		for _, name := range observed {
			if _, ok := m.observed.Load(keyIn(name).String()); !ok {
				m.t.Errorf("the flush has ended before the deletion of %s was observed", name)
			}
		}
		done.Store(true)
		cancel()
	})
	return func() bool {
		<-ctx.Done()
		return done.Load()
	}
}

func (m *mourner) wantFlushed(observed ...string) {
	m.t.Helper()
	if !m.flush(observed...)() {
		m.t.Error("the flush has not ended in time")
	}
}

func TestFlushFindsADeletionAtTheEndOfALongQueue(t *testing.T) {
	mourning(t, func(t *testing.T, m *mourner) {
		m.engine.Assign(protocol.Assignment{Cache: ranges("a"), Admit: ranges("a"), Until: time.Now().Add(time.Hour)})
		m.enqueueAll()
		m.remove("199")
		m.wantFlushed("199")
		time.Sleep(liveKeys * work)
		if got := m.reconciled.Load(); got != liveKeys-1 {
			t.Errorf("%d of the other keys were reconciled, want each once", got)
		}
	})
}

func TestFlushFindsADeletionDuringItsKeysReconcile(t *testing.T) {
	mourning(t, func(_ *testing.T, m *mourner) {
		m.admit("a")
		m.impl.EnqueueKey(keyIn("0"))
		synctest.Wait()
		m.remove("0")
		m.wantFlushed("0")
	})
}

func TestFlushFindsADeletionInTheBacklog(t *testing.T) {
	mourning(t, func(_ *testing.T, m *mourner) {
		m.engine.Assign(protocol.Assignment{Warm: ranges("a"), Until: time.Now().Add(time.Minute)})
		m.impl.EnqueueKey(keyIn("1"))
		m.impl.EnqueueKey(keyIn("2"))
		m.remove("0")
		for i := 3; i < liveKeys; i++ {
			m.impl.EnqueueKey(keyIn(strconv.Itoa(i)))
		}
		synctest.Wait()
		m.admit("a")
		synctest.Wait()
		m.wantFlushed("0")
	})
}

func TestDeletionInAWarmRangeIsObservedOnAdmission(t *testing.T) {
	mourning(t, func(t *testing.T, m *mourner) {
		m.admit("a")
		m.engine.Assign(protocol.Assignment{Warm: ranges("a"), Until: time.Now().Add(time.Minute)})
		m.remove("0")
		ended := m.flush("0")
		time.Sleep(time.Second)
		m.admit("a")
		if !ended() {
			t.Error("the flush has not ended in time")
		}
	})
}

func TestFlushWaitsForARetry(t *testing.T) {
	mourning(t, func(_ *testing.T, m *mourner) {
		m.admit("a")
		m.failures.Store(1000)
		m.remove("0")
		time.Sleep(time.Second)
		time.AfterFunc(time.Second, func() { m.failures.Store(0) })
		m.wantFlushed("0")
	})
}

func TestFlushDoesNotWaitForBusyWorkers(t *testing.T) {
	mourning(t, func(t *testing.T, m *mourner) {
		m.admit("a")
		m.impl.EnqueueKey(keyIn("0"))
		synctest.Wait()
		m.wantFlushed()
		if m.reconciled.Load() > 0 {
			t.Error("it has waited for the reconcile of a live object")
		}
	})
}

func TestFlushOfAnUnknownTypeTriesEachKeyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMourner(t, hashrange.Namespace)
		m.leased().objects = nil
		m.admit("a")
		m.failures.Store(1000)
		m.impl.EnqueueKey(keyIn("0"))
		m.impl.EnqueueKey(keyIn("1"))
		m.impl.EnqueueKey(keyIn("failing"))
		synctest.Wait()
		m.wantFlushed()
		if m.reconciled.Load() < 2 || m.failures.Load() == 1000 {
			t.Error("the flush has ended before each key was tried")
		}
	})
}

// reconcilerImpl is laid out as knative's is.
type reconcilerImpl struct {
	recorder
	Lister corelisters.PodLister
}

func TestPrimaryTypeIsFoundInsideWrappers(t *testing.T) {
	type outer struct{ controller.Reconciler }
	type byHand struct {
		recorder
		Lister corelisters.PodLister
	}
	loop := &outer{}
	loop.Reconciler = loop
	for i, tc := range []struct {
		reconciler controller.Reconciler
		want       string
	}{
		{&reconcilerImpl{}, "*v1.Pod"}, {outer{Reconciler: &reconcilerImpl{}}, "*v1.Pod"}, {&byHand{}, "<nil>"}, {loop, "<nil>"},
	} {
		if got := fmt.Sprintf("%T", listedType(tc.reconciler)); got != tc.want {
			t.Errorf("case %d: the type is %s, want %s", i, got, tc.want)
		}
	}
}
