// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package informertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

type scenario struct {
	// methods are those that it is the test of.
	methods []string
	play    func(*world)
}

var scenarios = map[string]scenario{
	"start and stop": {[]string{"Run", "RunWithContext", "HasSynced", "IsStopped", "GetController"}, startAndStop},
	"events":         {[]string{"AddEventHandler", "RemoveEventHandler"}, events},
	"resync":         {[]string{"AddEventHandlerWithResyncPeriod", "AddEventHandlerWithOptions"}, resync},
	"versions":       {[]string{"LastSyncResourceVersion", "LastStoreSyncResourceVersion", "Bookmark"}, versions},
	"indexes": {
		[]string{"AddIndexers", "GetIndexer", "GetIndexers", "Index", "ByIndex", "IndexKeys", "ListIndexFuncValues"}, indexes,
	},
	"the store": {[]string{"GetStore", "Add", "Update", "Delete", "List", "ListKeys", "Get", "GetByKey", "Replace", "Resync"}, store},

	"a transform":            {[]string{"SetTransform"}, transform},
	"a transform that fails": {nil, failingTransform},
	"a type that is not served": {
		[]string{"SetWatchErrorHandler", "SetWatchErrorHandlerWithContext"}, unserved,
	},

	"the factory":                {[]string{"Start", "Shutdown", "WaitForCacheSync", "ForResource"}, factory},
	"the factory with contexts":  {[]string{"StartWithContext", "WaitForCacheSyncWithContext", "HasSyncedChecker", "InformerName"}, factoryWithContexts},
	"the program's own informer": {[]string{"InformerFor"}, ownInformer},
}

func (w *world) seeLister(when string) {
	lister := w.factory.Core().V1().Secrets().Lister()
	all, _ := lister.List(labels.Everything())
	own, _ := lister.Secrets(metav1.NamespaceDefault).List(labels.Everything())
	_, present := lister.Secrets(metav1.NamespaceDefault).Get("a")
	_, absent := lister.Secrets("elsewhere").Get("a")
	w.see(when, w.HasSynced(), w.GetController().HasSynced(), w.IsStopped(), len(all), len(own), present, absent)
}

func startAndStop(w *world) {
	w.create("a", "1")
	w.seeLister("before the start")
	go w.RunWithContext(w.ctx)
	w.until("it has synced", w.HasSynced)
	w.Run(w.t.Context().Done())
	w.seeLister("after a second Run")
	w.stop()
	w.until("it has stopped", w.IsStopped)
	w.seeLister("after the stop")
	_, err := w.AddEventHandler(&listener{})
	w.see("a handler is refused", err != nil, w.AddIndexers(byValue) != nil)
}

func events(w *world) {
	w.create("b", "1")
	w.create("a", "1")
	early, registration := w.listen()
	w.see("the handler has synced", registration.HasSynced())
	w.start()
	w.until("the handler has synced", registration.HasSynced)
	// A streamed list has no order.
	w.see("the first list", sorted(early.all()))
	w.see("removed", w.RemoveEventHandler(registration), w.RemoveEventHandler(registration))

	w.remove("b")
	w.until("b is gone", func() bool { return len(w.GetStore().List()) == 1 })
	late, _ := w.listen()
	w.updateA("2")
	w.hears(late, 2)
	w.create("c", "1")
	w.hears(late, 3)
	w.remove("c")
	w.hears(late, 4)
	w.see("the removed one has heard", len(early.all()))
}

func resync(w *world) {
	w.create("a", "1")
	never, _ := w.listen()
	first, second := &listener{}, &listener{}
	_, err := w.AddEventHandlerWithResyncPeriod(first, time.Second)
	w.must(err)
	_, err = w.AddEventHandlerWithOptions(second, cache.HandlerOptions{ResyncPeriod: new(time.Second)})
	w.must(err)
	w.start()
	w.hears(first, 2)
	w.hears(second, 2)
	w.see("with the default period", never.all())
}

func versions(w *world) {
	w.create("a", "1")
	w.see("before the start", w.LastSyncResourceVersion())
	l, _ := w.listen()
	w.start()
	version := w.updateA("2")
	w.hears(l, 2)
	w.until("it has the event's version", func() bool { return w.LastSyncResourceVersion() == version || version == "" })
	for _, s := range []cache.Store{w.GetStore(), w.GetIndexer()} {
		if got := call(s, "LastStoreSyncResourceVersion"); got != nil {
			w.see("the store has that version", got[0].String() == version)
		}
	}
	if has(w.GetStore(), "Bookmark") {
		call(w.GetStore(), "Bookmark", "123456")
		w.see("after a bookmark", call(w.GetStore(), "LastStoreSyncResourceVersion")[0].String())
	}
}

// byValue panics at anything but a Secret, as an adopter's function may.
var byValue = cache.Indexers{"value": func(obj any) ([]string, error) { return []string{obj.(*corev1.Secret).Labels["value"]}, nil }}

func indexes(w *world) {
	w.create("a", "1")
	w.create("b", "1")
	w.create("c", "2")
	w.see("added, and again", w.AddIndexers(byValue), w.AddIndexers(byValue))
	w.start()
	x := w.GetIndexer()
	w.see("added late", x.AddIndexers(cache.Indexers{"late": byValue["value"]}), slices.Sorted(maps.Keys(x.GetIndexers())))
	for _, index := range []string{"value", "late", cache.NamespaceIndex, "unknown"} {
		like, likeErr := x.Index(index, secret("d", "1"))
		objs, objsErr := x.ByIndex(index, "1")
		keys, keysErr := x.IndexKeys(index, "2")
		w.see(index, describeAll(like), likeErr, describeAll(objs), objsErr, keys, keysErr, sorted(x.ListIndexFuncValues(index)))
	}
}

func store(w *world) {
	w.create("a", "1")
	l, _ := w.listen()
	w.start()
	s := w.GetStore()
	look := func(when string, err error) {
		obj, exists, getErr := s.Get(secret("b", ""))
		_, byKey, keyErr := s.GetByKey("default/a")
		_, _, noKey := s.Get("no object")
		w.see(when, err, describeAll(s.List()), sorted(s.ListKeys()), describe(obj), exists, getErr, byKey, keyErr, noKey != nil)
	}
	look("resynced", s.Resync())
	look("added", s.Add(secret("b", "by-hand")))
	look("updated", s.Update(secret("a", "by-hand")))
	w.create("b", "2")
	w.hears(l, 2)
	look("deleted", s.Delete(secret("a", "")))
	w.updateA("3")
	w.hears(l, 3)
	look("replaced", s.Replace([]any{secret("c", "by-hand")}, "1"))
}

// slim is what a transform may make: it has a name, and is no runtime.Object.
type slim struct {
	metav1.ObjectMeta
}

func transform(w *world) {
	var calls atomic.Int32
	w.must(w.SetTransform(func(any) (any, error) { return nil, errors.New("replaced by the next") }))
	w.must(w.SetTransform(func(obj any) (any, error) {
		if s, ok := obj.(*corev1.Secret); ok {
			calls.Add(1)
			return &slim{metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, Labels: s.Labels}}, nil
		}
		return obj.(*slim), nil
	}))
	w.create("a", "1")
	l, _ := w.listen()
	w.start()
	w.updateA("2")
	w.hears(l, 2)
	w.see("cached", describeAll(w.GetStore().List()))
	w.remove("a")
	w.hears(l, 3)
	w.see("calls, and a later transform", calls.Load(), w.SetTransform(nil))
}

func failingTransform(w *world) {
	w.must(w.SetTransform(func(obj any) (any, error) {
		if obj.(*corev1.Secret).Labels["value"] == "bad" {
			return nil, errors.New("bad")
		}
		return obj, nil
	}))
	// In the first list, stock leaves such an object out if that is streamed, and otherwise never syncs.
	w.create("a", "1")
	l, _ := w.listen()
	w.start()
	w.hears(l, 1)
	w.updateA("bad")
	w.create("b", "1")
	w.hears(l, 2)
	w.see("cached", describeAll(w.GetStore().List()))
}

func unserved(w *world) {
	ingresses := w.factory.Networking().V1beta1().Ingresses()
	i, failures := ingresses.Informer(), make(chan string, 100)
	w.must(i.SetWatchErrorHandlerWithContext(func(_ context.Context, r *cache.Reflector, err error) {
		failures <- fmt.Sprint(apierrors.IsNotFound(err), r.Name() != "")
	}))
	w.start()
	w.see("the error", <-failures)
	all, _ := ingresses.Lister().List(labels.Everything())
	_, err := ingresses.Lister().Ingresses("a").Get("b")
	w.see("its state", i.HasSynced(), len(all), err, i.SetWatchErrorHandler(cache.WatchErrorHandler(nil)))
}

func factory(w *world) {
	f := w.factory
	w.create("a", "1")
	generic, err := f.ForResource(corev1.SchemeGroupVersion.WithResource("secrets"))
	w.must(err)
	_, unknown := f.ForResource(corev1.SchemeGroupVersion.WithResource("unknown"))
	w.see("one informer for a type", generic.Informer().GetStore() == w.GetStore(), unknown, f.WaitForCacheSync(w.ctx.Done()))
	w.start()
	obj, err := generic.Lister().ByNamespace(metav1.NamespaceDefault).Get("a")
	w.see("the generic lister", describe(obj), err)

	late := f.Core().V1().LimitRanges().Informer()
	w.see("a late informer", len(f.WaitForCacheSync(w.ctx.Done())), late.HasSynced())
	w.start()
	w.see("once it is started", len(f.WaitForCacheSync(w.ctx.Done())), late.HasSynced())
	w.stop()
	f.Shutdown()
	never := f.Core().V1().Pods().Informer()
	f.Start(w.t.Context().Done())
	w.see("after the shutdown", w.IsStopped(), late.IsStopped(), len(f.WaitForCacheSync(w.t.Context().Done())), never.HasSynced())
}

func factoryWithContexts(w *world) {
	_, registration := w.listen()
	w.see("the name", len(call(w.factory, "InformerName")))
	if !has(w.factory, "StartWithContext") {
		return
	}
	call(w.factory, "StartWithContext", w.ctx)
	result := call(w.factory, "WaitForCacheSyncWithContext", w.ctx)[0]
	w.see("synced", result.FieldByName("Synced").Len(), result.FieldByName("Err").IsNil(), w.HasSynced())
	for _, synced := range []any{w.SharedIndexInformer, registration} {
		<-call(call(synced, "HasSyncedChecker")[0].Interface(), "Done")[0].Interface().(<-chan struct{})
	}
}

func ownInformer(w *world) {
	var called bool
	i := w.factory.InformerFor(&corev1.Pod{}, func(c kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		called = true
		return coreinformers.NewPodInformer(c, "one-namespace", resync, byValue)
	})
	w.see("its function is used", called, slices.Sorted(maps.Keys(i.GetIndexer().GetIndexers())))
}
