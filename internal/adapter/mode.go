// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/replica"
)

// Mode is what a decorator asked for.
type Mode struct {
	replica.Mode

	// parts is set by injection, and fake by that of fake clients. They are for main's context, which has no Parts.
	parts atomic.Pointer[Parts]
	fake  atomic.Bool
}

// Parts returns nil before injection, and in lease mode among fake clients.
func (m *Mode) Parts() *Parts {
	return m.parts.Load()
}

// Owns is sharding.Owns for a context that was not injected, such as main's.
func (m *Mode) Owns(obj metav1.Object) bool {
	if p := m.Parts(); p != nil {
		return p.Replica.Owns(obj)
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

type settingsKey struct{}

// getSettings returns what the decorators of either mode asked for.
func getSettings(ctx context.Context) replica.Settings {
	s, _ := ctx.Value(settingsKey{}).(replica.Settings)
	return s
}

// WithSettings changes a copy of ctx's settings.
func WithSettings(ctx context.Context, change func(*replica.Settings)) context.Context {
	s := getSettings(ctx)
	change(&s)
	return context.WithValue(ctx, settingsKey{}, s)
}

// CheckTypes checks the arguments of a decorator.
func CheckTypes(decorator string, objs []runtime.Object) error {
	if slices.Contains(objs, nil) {
		return fmt.Errorf("%s was given nil: pass an empty object of each type, such as &corev1.Secret{}", decorator)
	}
	return nil
}
