// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package shard connects the context decorators to knative's injection. It
// knows which types are sharded, and looks after a process's sharded informers.
package shard

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/logging"

	"github.com/knshard/knshard/internal/hashrange"
)

// Mode is what a decorator asked for.
type Mode struct {
	Key hashrange.Key
	// Fixed are the ranges of fixed mode.
	Fixed hashrange.Set
	// Leases is set in lease mode.
	Leases Leases
	// Named are the types to shard in lease mode under the UID key.
	Named Types
}

// Leases is lease mode's part of a process.
type Leases interface {
	// Prepare checks the set-up before any controller starts, and returns the
	// function that runs the lease loop.
	Prepare(context.Context, *Caches) (run func(context.Context), err error)
	// Admits reports whether keys with this hash may be reconciled now.
	Admits(hash uint64) bool
	// Wake tells the loop that the caches have news.
	Wake()
}

// Owns reports whether this replica reconciles keys with this hash now.
func (m *Mode) Owns(hash uint64) bool {
	if m.Leases != nil {
		return m.Leases.Admits(hash)
	}
	return m.Fixed.Has(hash)
}

// Selector returns the selector of fixed mode.
func (m *Mode) Selector() hashrange.Selector {
	return hashrange.Selector{Key: m.Key, Ranges: m.Fixed}
}

type modeKey struct{}

// WithMode sets the mode. It stops the process if that contradicts an earlier one.
func WithMode(ctx context.Context, m *Mode) context.Context {
	switch old := ModeFrom(ctx); {
	case old == nil:
	case (old.Leases == nil) != (m.Leases == nil):
		logging.FromContext(ctx).Fatal("Both sharding.WithShardSelector and bucket.WithLeases are set: " +
			"remove the selector to take ranges from Leases, or remove WithLeases to keep them fixed")
	case old.Leases != nil:
		logging.FromContext(ctx).Fatal("bucket.WithLeases is set twice: call it once per process")
	}
	return context.WithValue(ctx, modeKey{}, m)
}

// ModeFrom returns the mode, or nil if sharding is off.
func ModeFrom(ctx context.Context) *Mode {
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

type wholeKey struct{}

// WithWhole exempts types from sharding.
func WithWhole(ctx context.Context, objs []runtime.Object) context.Context {
	if slices.Contains(objs, nil) {
		logging.FromContext(ctx).Fatal("sharding.WithFullCache was given nil: pass an empty object of each type, such as &corev1.Secret{}")
	}
	return context.WithValue(ctx, wholeKey{}, wholeFrom(ctx).With(objs...))
}

func wholeFrom(ctx context.Context) Types {
	t, _ := ctx.Value(wholeKey{}).(Types)
	return t
}
