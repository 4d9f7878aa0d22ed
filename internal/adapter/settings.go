// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adapter

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/knshard/knshard/internal/replica"
)

type settingsKey struct{}

// getSettings returns what the decorators of either mode asked for.
func getSettings(ctx context.Context) replica.Settings {
	s, _ := ctx.Value(settingsKey{}).(replica.Settings)
	return s
}

// WithWhole exempts types from sharding.
func WithWhole(ctx context.Context, objs []runtime.Object) (context.Context, error) {
	s := getSettings(ctx)
	s.Whole = s.Whole.With(objs...)
	return context.WithValue(ctx, settingsKey{}, s), checkTypes("sharding.WithFullCache", objs)
}

// WithReadThrough lets the listers of types ask the API server.
func WithReadThrough(ctx context.Context, objs []runtime.Object) (context.Context, error) {
	s := getSettings(ctx)
	s.ReadThrough = s.ReadThrough.With(objs...)
	return context.WithValue(ctx, settingsKey{}, s), checkTypes("sharding.WithReadThrough", objs)
}

// WithShareLists makes the share the answer to the Lists of types across namespaces.
func WithShareLists(ctx context.Context, objs []runtime.Object) (context.Context, error) {
	s := getSettings(ctx)
	s.ShareLists = s.ShareLists.With(objs...)
	return context.WithValue(ctx, settingsKey{}, s), checkTypes("sharding.WithShareLists", objs)
}

// WithStrictReads makes a read outside the share stop the process.
func WithStrictReads(ctx context.Context) context.Context {
	s := getSettings(ctx)
	s.Strict = true
	return context.WithValue(ctx, settingsKey{}, s)
}

func checkTypes(function string, objs []runtime.Object) error {
	if slices.Contains(objs, nil) {
		return fmt.Errorf("%s was given nil: pass an empty object of each type, such as &corev1.Secret{}", function)
	}
	return nil
}
