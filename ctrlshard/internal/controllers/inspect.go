// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const stockPackages = "sigs.k8s.io/controller-runtime/pkg/"

// Controller is one of controller-runtime's, whose type is internal to that.
type Controller struct {
	manager.Runnable
	Name    string
	Workers int
	fields  reflect.Value
}

// Inspect returns nil for any other runnable.
func Inspect(r manager.Runnable) *Controller {
	fields, ok := structOf(reflect.ValueOf(r), "internal/controller", "Controller[")
	if !ok {
		return nil
	}
	c := &Controller{Runnable: r, fields: fields}
	if name := field[string](fields, "Name"); name != nil {
		c.Name = *name
	}
	if workers := field[int](fields, "MaxConcurrentReconciles"); workers != nil {
		c.Workers = *workers
	}
	return c
}

// structOf returns what v points to, if that is of one of controller-runtime's generic types.
func structOf(v reflect.Value, pkg, prefix string) (reflect.Value, bool) {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v, v.Kind() == reflect.Struct && v.CanAddr() && v.Type().PkgPath() == stockPackages+pkg && strings.HasPrefix(v.Type().Name(), prefix)
}

// reach returns a field, even a private one. It is not valid if there is none.
func reach(fields reflect.Value, name string) reflect.Value {
	f := fields.FieldByName(name)
	if !f.IsValid() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// field returns nil unless there is a field of that name and type.
func field[T any](fields reflect.Value, name string) *T {
	if f := reach(fields, name); f.IsValid() {
		pointer, _ := reflect.TypeAssert[*T](f.Addr())
		return pointer
	}
	return nil
}

// RequestType returns the type of its requests.
func (c *Controller) RequestType() reflect.Type {
	return reflect.ValueOf(c.Runnable).MethodByName("Reconcile").Type().In(1)
}

type newQueueFunc[Request comparable] = func(string, workqueue.TypedRateLimiter[Request]) workqueue.TypedRateLimitingInterface[Request]

// hooks returns nils if c has another type of request.
func hooks[Request comparable](c *Controller) (*reconcile.TypedReconciler[Request], *newQueueFunc[Request]) {
	return field[reconcile.TypedReconciler[Request]](c.fields, "Do"), field[newQueueFunc[Request]](c.fields, "NewQueue")
}

// Source describes one of a controller's. It is empty unless that was made by source.Kind.
type Source struct {
	Type  client.Object
	Cache cache.Cache
	// EnqueuesObject is set if its handler is that of the builder's For.
	EnqueuesObject bool
}

// Sources returns those that a controller has been given so far, if it has not started.
func (c *Controller) Sources() (sources []Source) {
	mu, watches := field[sync.Mutex](c.fields, "mu"), reach(c.fields, "startWatches")
	if mu == nil || watches.Kind() != reflect.Slice {
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	for i := range watches.Len() {
		sources = append(sources, describe(watches.Index(i)))
	}
	return sources
}

func describe(src reflect.Value) (s Source) {
	kind, ok := structOf(src, "internal/source", "Kind[")
	if !ok {
		return s
	}
	if f := reach(kind, "Type"); f.IsValid() {
		s.Type, _ = f.Interface().(client.Object)
	}
	if c := field[cache.Cache](kind, "Cache"); c != nil {
		s.Cache = *c
	}
	_, s.EnqueuesObject = structOf(reach(kind, "Handler"), "handler", "TypedEnqueueRequestForObject[")
	return s
}

// CheckVersion fails unless a controller of the linked controller-runtime can be seen into.
func CheckVersion() error {
	probe, err := controller.NewUnmanaged("probe", controller.Options{
		SkipNameValidation: new(true),
		Reconciler:         reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil }),
	})
	if err != nil {
		return err
	}
	want := Source{Type: &corev1.Pod{}, Cache: &struct{ cache.Cache }{}, EnqueuesObject: true}
	if err := probe.Watch(source.Kind(want.Cache, want.Type, &handler.EnqueueRequestForObject{})); err != nil {
		return err
	}
	if c := Inspect(probe); c == nil || c.Name != "probe" || c.Workers != 1 || !StockRequests.Fit(c) || !slices.Equal(c.Sources(), []Source{want}) {
		return fmt.Errorf("this version of controller-runtime has a %T that ctrlshard cannot divide: use a version from v0.23 to v0.25, or update ctrlshard", probe)
	}
	return nil
}
