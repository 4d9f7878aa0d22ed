// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// fixture is an Informer over a server that the test answers for, by hand. The
// server ignores selectors. Use it inside a synctest bubble.
type fixture struct {
	*Informer
	t      *testing.T
	lister corelisters.ConfigMapLister
	pages  chan page
	logs   *observer.ObservedLogs

	mu             sync.Mutex
	lists, watches []Request
	// version is the server's, for a check of it. It follows the pages.
	version int
	// watchHangs keeps a watch from opening, and watchStalls from ending.
	watchHangs, watchStalls bool
	watcher                 *watch.RaceFreeFakeWatcher
	watchErr                error
	heard                   []string
	// refuse, if set, may fail any request.
	refuse func(Request) error
}

type page struct {
	list *corev1.ConfigMapList
	err  error
}

// support is a probe with a fixed answer.
type support bool

func (support) Tried() <-chan struct{}             { c := make(chan struct{}); close(c); return c }
func (s support) Filters() (bool, <-chan struct{}) { return bool(s), nil }
func (support) Doubt()                             {}

// refusal needs the lock.
func (f *fixture) refusal(r Request) error {
	if f.refuse == nil {
		return nil
	}
	return f.refuse(r)
}

// newFixture lets cfg's List, if it has one, answer lookups.
func newFixture(t *testing.T, cfg Config, prepare ...func(*Informer)) *fixture {
	f := &fixture{t: t, pages: make(chan page)}
	core, logs := observer.New(zap.InfoLevel)
	log := slog.New(logr.ToSlogHandler(zapr.NewLogger(zap.New(core))))
	cfg.Name, f.logs = "configmaps", logs
	cfg.Log = log
	if cfg.Support == nil && cfg.Key.Selectable() {
		cfg.Support = support(true)
	}
	lookUp := cfg.List
	cfg.List = func(ctx context.Context, r Request) (list runtime.Object, err error) {
		if r.Lookup && lookUp != nil {
			return lookUp(ctx, r)
		}
		if r.Options.Limit == 1 { // It asks only for the version.
			f.locked(func() {
				list, err = &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(f.version)}}, f.refusal(r)
			})
			return list, err
		}
		if f.locked(func() { f.lists, err = append(f.lists, r), f.refusal(r) }); err != nil {
			return nil, err
		}
		select {
		case p := <-f.pages:
			return p.list, p.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	cfg.Watch = func(ctx context.Context, r Request) (w watch.Interface, err error) {
		var hangs bool
		f.locked(func() {
			// A request that was cancelled before it was sent must not take the place of the one that followed it.
			if err = ctx.Err(); err != nil {
				return
			}
			fake, length := watch.NewRaceFreeFake(), time.Duration(*r.Options.TimeoutSeconds)*time.Second
			if length != controlWatch {
				f.watches, f.watcher = append(f.watches, r), fake
			}
			if w, err, hangs = fake, f.watchErr, f.watchHangs; err == nil {
				err = f.refusal(r)
			}
			if !f.watchStalls {
				timeout := time.AfterFunc(length, w.Stop)
				context.AfterFunc(ctx, func() { timeout.Stop() })
			}
		})
		if hangs {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return w, err
	}
	if cfg.Lenient != nil {
		cfg.Lenient.Watch = cfg.Watch
	}
	f.Informer = New(cfg)
	f.lister = corelisters.NewConfigMapLister(f.GetIndexer())
	hear := func(verb string, obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			verb, obj = "missed", tombstone.Obj
		}
		cm := obj.(*corev1.ConfigMap)
		f.locked(func() {
			f.heard = append(f.heard, fmt.Sprintf("%s %s/%s@%s", verb, cm.Namespace, cm.Name, cm.ResourceVersion))
		})
	}
	if _, err := f.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { hear("add", obj) },
		UpdateFunc: func(_, obj any) { hear("update", obj) },
		DeleteFunc: func(obj any) { hear("delete", obj) },
	}); err != nil {
		t.Fatal(err)
	}
	for _, p := range prepare {
		p(f.Informer)
	}
	go f.RunWithContext(t.Context())
	synctest.Wait()
	return f
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// object's UID is its namespace, so that one set of ranges serves both keys.
func object(namespace, name string, version int) corev1.ConfigMap {
	return corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace), ResourceVersion: strconv.Itoa(version)}}
}

func only(values ...string) (ranges hashrange.Set) {
	for _, value := range values {
		ranges = ranges.Union(hashrange.Only(value))
	}
	return ranges
}

func (f *fixture) hold(values ...string) {
	f.Hold(only(values...), nil)
	synctest.Wait()
}

func (f *fixture) page(version int, next string, items ...corev1.ConfigMap) {
	f.locked(func() { f.version = max(f.version, version) })
	f.pages <- page{list: &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(version), Continue: next}, Items: items}}
	synctest.Wait()
}

func (f *fixture) event(kind watch.EventType, obj corev1.ConfigMap) {
	version, _ := strconv.Atoi(obj.ResourceVersion)
	f.locked(func() { f.version = max(f.version, version); f.watcher.Action(kind, &obj) })
	synctest.Wait()
}

// pass lets back-offs end.
func (f *fixture) pass() {
	time.Sleep(10 * time.Second)
	synctest.Wait()
}

// wantHeard compares what the handler heard since the last call.
func (f *fixture) wantHeard(want ...string) {
	f.t.Helper()
	var got []string
	f.locked(func() { got, f.heard = f.heard, nil })
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("the handler heard (-want +got):\n%s", diff)
	}
}

func (f *fixture) wantCached(want ...string) {
	f.t.Helper()
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(f.GetStore().ListKeys()))); diff != "" {
		f.t.Errorf("the cache has (-want +got):\n%s", diff)
	}
}

func (f *fixture) wantSynced(values ...string) {
	f.t.Helper()
	if got := f.Status().Synced; !got.Equal(only(values...)) {
		f.t.Errorf("Synced() = %v, want %v", got, values)
	}
}

func (f *fixture) last(requests *[]Request) (r Request) {
	f.t.Helper()
	if f.count(requests) == 0 {
		f.t.Fatal("no such request was made")
	}
	f.locked(func() { r = (*requests)[len(*requests)-1] })
	return r
}

func (f *fixture) count(requests *[]Request) (n int) {
	f.locked(func() { n = len(*requests) })
	return n
}

func (f *fixture) failWatch(err *apierrors.StatusError) {
	f.locked(func() { f.watcher.Error(new(err.Status())) })
	f.pass()
}

func (f *fixture) wantObstacle(text string) {
	f.t.Helper()
	if got := f.Status().Obstacle; !strings.Contains(got, text) {
		f.t.Errorf("the obstacle is %q, want %q", got, text)
	}
}
