// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/knshard/knshard/internal/replica"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Requests knows one type of request.
type Requests interface {
	// Fit reports whether c has that type.
	Fit(c *Controller) bool
	// Divide changes a controller that has not started. run is to start it, and working is closed when its workers have.
	Divide(c *Controller, cfg Config) (working <-chan struct{}, run manager.RunnableFunc, err error)
}

// StockRequests are those of the type reconcile.Request.
var StockRequests Requests = keyFunc[reconcile.Request](func(r reconcile.Request) types.NamespacedName { return r.NamespacedName })

// NewRequests is given the way to a request's key.
func NewRequests[Request comparable](key func(Request) types.NamespacedName) (Requests, error) {
	if key == nil {
		return nil, errors.New("the function for its keys is nil")
	}
	for _, leaf := range leaves(new(Request)) {
		switch t := reflect.TypeOf(leaf).Elem(); t.Kind() {
		case reflect.Pointer, reflect.UnsafePointer, reflect.Interface, reflect.Chan, reflect.Complex64, reflect.Complex128:
			return nil, fmt.Errorf("its requests hold a %v, which cannot be sent to another replica: name it in ctrlshard.OnLeader instead", t)
		default:
		}
	}
	return keyFunc[Request](key), nil
}

type keyFunc[Request comparable] func(Request) types.NamespacedName

func (keyFunc[Request]) Fit(c *Controller) bool {
	do, newQueue := hooks[Request](c)
	return do != nil && newQueue != nil
}

// leaves returns a pointer to each part of a request, private ones included.
func leaves[Request comparable](r *Request) (pointers []any) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Array:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		default:
			pointers = append(pointers, reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface())
		}
	}
	walk(reflect.ValueOf(r).Elem())
	return pointers
}

func encode[Request comparable](r Request) string {
	// NewRequests has refused the types that this could fail for.
	text, _ := json.Marshal(leaves(&r))
	return string(text)
}

// decode fails for the request of a release in which the type was another.
func decode[Request comparable](text string) (r Request, ok bool) {
	parts := leaves(&r)
	count := len(parts)
	err := json.Unmarshal([]byte(text), &parts)
	return r, err == nil && len(parts) == count
}

// variantOf tells apart the requests that have one key.
func variantOf[Request comparable](r Request) string {
	if _, stock := any(r).(reconcile.Request); stock {
		return ""
	}
	return encode(r)
}

// The engine knows a request by a name alone, so the variant follows that. JSON has no tab in it.
const variantSeparator = "\t"

func engineName(key replica.Key) types.NamespacedName {
	if key.Variant != "" {
		key.Name.Name += variantSeparator + key.Variant
	}
	return key.Name
}

func fromEngineName[Request comparable](name types.NamespacedName) Request {
	if r, stock := any(reconcile.Request{NamespacedName: name}).(Request); stock {
		return r
	}
	r, _ := decode[Request](name.Name[strings.LastIndex(name.Name, variantSeparator)+1:])
	return r
}
