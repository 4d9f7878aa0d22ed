// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package memory

import (
	"math/bits"
	"reflect"
)

// maxDepth ends the walk of an object that, unlike an API type, is not a tree.
const maxDepth = 64

// Weigh estimates the heap that obj takes, with all that its exported fields point to.
func Weigh(obj any) int64 {
	return beyond(reflect.ValueOf(obj), maxDepth)
}

// beyond leaves out the size of v itself.
func beyond(v reflect.Value, depth int) (n int64) {
	depth--
	if depth < 0 {
		return 0
	}
	switch v.Kind() {
	case reflect.String:
		return allocation(v.Len())
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return allocation(int(v.Elem().Type().Size())) + beyond(v.Elem(), depth)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				n += beyond(field, depth)
			}
		}
	case reflect.Slice:
		element := v.Type().Elem()
		n = allocation(v.Cap() * int(element.Size()))
		if element.Kind() != reflect.Uint8 {
			for i := range v.Len() {
				n += beyond(v.Index(i), depth)
			}
		}
	case reflect.Map:
		if !v.IsNil() {
			return weighMap(v, depth)
		}
	default:
	}
	return n
}

// weighMap follows the runtime's layout: a header, and slots that number eight
// or a higher power of two, each with a control byte.
func weighMap(v reflect.Value, depth int) int64 {
	slots := 8
	if v.Len() > slots {
		slots = 1 << bits.Len(uint(v.Len()*8/7))
	}
	n := 48 + allocation(min(v.Len(), 1)*slots*int(v.Type().Key().Size()+v.Type().Elem().Size()+1))
	// Labels and annotations are most maps, and reflection would copy each entry.
	if strings, ok := reflect.TypeAssert[map[string]string](v); ok {
		for key, value := range strings {
			n += allocation(len(key)) + allocation(len(value))
		}
		return n
	}
	for entries := v.MapRange(); entries.Next(); {
		n += beyond(entries.Key(), depth) + beyond(entries.Value(), depth)
	}
	return n
}

// allocation rounds a size up about as the allocator does.
func allocation(size int) int64 {
	step := min(max(8, 1<<bits.Len(uint(size))/16), 8192)
	if size > 32<<10 {
		step = 8192
	}
	return int64((size + step - 1) / step * step)
}
