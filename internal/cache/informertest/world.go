// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package informertest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// world is one side of a scenario: an informer of Secrets, and what was seen of it.
type world struct {
	cache.SharedIndexInformer
	t       *testing.T
	factory informers.SharedInformerFactory
	secrets coreclient.SecretInterface
	// ctx ends with stop, or with the test.
	ctx  context.Context
	stop context.CancelFunc
	seen []string
}

func newWorld(t *testing.T, setup Setup, sharded bool) *world {
	var client kubernetes.Interface
	w := &world{t: t}
	w.factory, client = setup(t, sharded)
	w.SharedIndexInformer = w.factory.Core().V1().Secrets().Informer()
	w.secrets = client.CoreV1().Secrets(metav1.NamespaceDefault)
	w.ctx, w.stop = context.WithCancel(t.Context())
	return w
}

func (w *world) see(what string, values ...any) {
	w.seen = append(w.seen, fmt.Sprint(what, ": ", values))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	// The first look comes after a pause, in which a fake client's watch opens.
	if wait.PollUntilContextTimeout(w.t.Context(), 10*time.Millisecond, time.Minute, false, func(context.Context) (bool, error) { return done(), nil }) != nil {
		w.t.Fatalf("timed out until %s, after %q", what, w.seen)
	}
}

func (w *world) start() {
	w.factory.Start(w.ctx.Done())
	w.until("it has synced", w.HasSynced)
}

func secret(name, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{"value": value}}}
}

func (w *world) create(name, value string) {
	_, err := w.secrets.Create(w.t.Context(), secret(name, value), metav1.CreateOptions{})
	w.must(err)
	// This waits for the server's cache, from which a stock informer's first list comes unless it is streamed.
	_, err = w.secrets.List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
}

// updateA changes the Secret named a.
func (w *world) updateA(value string) (version string) {
	updated, err := w.secrets.Update(w.t.Context(), secret("a", value), metav1.UpdateOptions{})
	w.must(err)
	return updated.ResourceVersion
}

func (w *world) remove(name string) {
	w.must(w.secrets.Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// describe leaves out what differs between any two runs.
func describe(obj any) string {
	if o, ok := obj.(metav1.Object); ok {
		return fmt.Sprintf("%T %s=%s", obj, o.GetName(), o.GetLabels()["value"])
	}
	return fmt.Sprintf("%T", obj)
}

func describeAll(objs []any) (all []string) {
	for _, obj := range objs {
		all = append(all, describe(obj))
	}
	return sorted(all)
}

func sorted(all []string) []string {
	return slices.Sorted(slices.Values(all))
}

func has(receiver any, method string) bool {
	return reflect.ValueOf(receiver).MethodByName(method).IsValid()
}

// call calls a method that only some releases of client-go have. It returns nil if this one lacks it.
func call(receiver any, method string, args ...any) (results []reflect.Value) {
	if !has(receiver, method) {
		return nil
	}
	var values []reflect.Value
	for _, arg := range args {
		values = append(values, reflect.ValueOf(arg))
	}
	return reflect.ValueOf(receiver).MethodByName(method).Call(values)
}

// listener is an event handler.
type listener struct {
	mu    sync.Mutex
	heard []string
}

func (l *listener) hear(values ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = append(l.heard, fmt.Sprintln(values...))
}

func (l *listener) OnAdd(obj any, initial bool) { l.hear("add", describe(obj), initial) }
func (l *listener) OnUpdate(old, obj any)       { l.hear("update", describe(old), describe(obj)) }
func (l *listener) OnDelete(obj any)            { l.hear("delete", describe(obj)) }

func (l *listener) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.heard)
}

func (w *world) listen() (*listener, cache.ResourceEventHandlerRegistration) {
	l := &listener{}
	registration, err := w.AddEventHandler(l)
	w.must(err)
	return l, registration
}

// hears waits until l has heard n events, and notes them.
func (w *world) hears(l *listener, n int) {
	w.t.Helper()
	w.until(fmt.Sprint("a handler has heard ", n, " events"), func() bool { return len(l.all()) >= n })
	w.see("events", l.all()[:n])
}
