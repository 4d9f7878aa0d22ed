// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardfactory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/internal/adapter"
)

// Replace puts the sharded factory that wrap returns under key. Enabled must be true.
//
// The program may have registered a factory of its own there. If that asks the server
// for what knative's does, wrap is given it to build on, and otherwise it is left in
// place. For knative's own factory, wrap is given nil.
func Replace[K comparable, C, F any](ctx context.Context, key K, clientset Clientset[C], client C, labelSelector *string, wrap func(*Factory, F) F) context.Context {
	coverage := adapter.GetParts(ctx).Coverage
	present := ctx.Value(key)
	if coverage.IsSharded(key, present) {
		return ctx
	}
	f := New(ctx, clientset, client, labelSelector)
	var own F
	if stock := adapter.StockFactory(ctx, key, f.kind); stock != nil && present != nil {
		changed, alike := differences(present, stock)
		if !alike || slices.ContainsFunc(changed, changesRequests) {
			coverage.LeavesAlone(key, f.kind)
			return ctx
		}
		if len(changed) > 0 {
			own = present.(F)
		}
	}
	sharded := wrap(f, own)
	coverage.Injects(key, sharded, f.asked.Load)
	return context.WithValue(ctx, key, sharded)
}

// IsGenerated reports whether a function for InformerFor is informer-gen's, or nil. What the program's
// own function would ask the server for is unknown, so its informer is to stay whole.
func IsGenerated[C any, N ~func(C, time.Duration) cache.SharedIndexInformer](f *Factory, obj runtime.Object, newInformer N) bool {
	if newInformer == nil || strings.HasSuffix(adapter.NameOf(newInformer), ".defaultInformer-fm") {
		return true
	}
	f.parts.Coverage.OwnInformer(fmt.Sprintf("%T", obj))
	return false
}

// changesRequests is false of the fields that a factory applies to any informer, and so to a sharded one too.
func changesRequests(field string) bool {
	return !slices.Contains([]string{"transform", "defaultResync", "customResync"}, field)
}

// differences names the fields in which two factories differ, if they are of one type. They have no getters for their options.
func differences(a, b any) (fields []string, alike bool) {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return nil, false
	}
	x, y := reflect.Indirect(reflect.ValueOf(a)), reflect.Indirect(reflect.ValueOf(b))
	for i := range x.NumField() {
		if !same(x.Field(i), y.Field(i)) {
			fields = append(fields, x.Type().Field(i).Name)
		}
	}
	return fields, true
}

func same(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Func:
		return a.Pointer() == b.Pointer()
	case reflect.Map, reflect.Slice:
		return a.Len() == b.Len()
	default:
		return a.Comparable() && a.Equal(b)
	}
}
