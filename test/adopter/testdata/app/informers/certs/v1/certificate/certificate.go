// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package certificate has the path and the injector that injection-gen gives an
// informer under --disable-informer-init. Its clientset has no sharded factory.
package certificate

import (
	"context"

	"knative.dev/pkg/controller"
)

// WithInformer is left for the program to register.
func WithInformer(ctx context.Context) (context.Context, controller.Informer) {
	return ctx, informer{}
}

type informer struct{}

func (informer) Run(<-chan struct{}) {}
func (informer) HasSynced() bool     { return true }
