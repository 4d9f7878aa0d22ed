// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/cache/memory"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Mode is what a decorator asked for.
type Mode struct {
	// Key is the shard key.
	Key hashrange.Key
	// Fixed are the ranges of fixed mode.
	Fixed hashrange.Set
	// Leased is set in lease mode.
	Leased bool
	// Named are the types to shard in lease mode under the UID key and the owner key.
	Named Types
	// MemoryLimit is what the caches of lease mode are kept within. It may be nil.
	MemoryLimit *memory.Limit

	// process is set by injection, and fake by that of fake clients. They are for main's context, which has no Process.
	process atomic.Pointer[Process]
	fake    atomic.Bool
}

// Selector returns the selector of fixed mode.
func (m *Mode) Selector() hashrange.Selector {
	return hashrange.Selector{Key: m.Key, Ranges: m.Fixed}
}

// Owns is sharding.Owns for a context that was not injected, such as main's.
func (m *Mode) Owns(obj metav1.Object) bool {
	if p := m.process.Load(); p != nil {
		return p.Owns(obj)
	}
	if m.Leased {
		return m.fake.Load()
	}
	return m.Fixed.Has(m.Key.Hash(obj))
}

type modeKey struct{}

// WithMode sets the mode, unless that contradicts an earlier one.
func WithMode(ctx context.Context, m *Mode) (context.Context, error) {
	switch old := GetMode(ctx); {
	case old == nil:
	case old.Leased != m.Leased:
		return ctx, errors.New("both sharding.WithShardSelector and bucket.WithLeases are set: " +
			"remove the selector to take ranges from Leases, or remove WithLeases to keep them fixed")
	case old.Leased:
		return ctx, errors.New("bucket.WithLeases is set twice: call it once per process")
	}
	return context.WithValue(ctx, modeKey{}, m), nil
}

// GetMode returns the mode, or nil if sharding is off.
func GetMode(ctx context.Context) *Mode {
	m, _ := ctx.Value(modeKey{}).(*Mode)
	return m
}

// Types is a set of API types.
type Types map[reflect.Type]bool

// With returns the set with the types of objs too.
func (t Types) With(objs ...runtime.Object) Types {
	union := Types{}
	maps.Copy(union, t)
	for _, obj := range objs {
		union[reflect.TypeOf(obj)] = true
	}
	return union
}

// Has reports whether obj's type is in the set.
func (t Types) Has(obj runtime.Object) bool {
	return t[reflect.TypeOf(obj)]
}

// without names the types in the set that none of objs has.
func (t Types) without(objs []runtime.Object) (names []string) {
	present := Types{}.With(objs...)
	for typ := range t {
		if !present[typ] {
			names = append(names, typ.String())
		}
	}
	slices.Sort(names)
	return names
}
