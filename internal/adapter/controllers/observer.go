// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"reflect"
	"slices"

	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/backlog"
)

// This file is about reconcilers that run on every replica for every key.

// observes reports whether a reconciler has a part for replicas that do not lead.
func observes(r controller.Reconciler) bool {
	return slices.ContainsFunc(layersOf(r), func(t reflect.Type) bool {
		// With constant names, the linker need not keep every method of every type.
		_, observesKind := t.MethodByName("ObserveKind")
		_, observesFinalization := t.MethodByName("ObserveFinalizeKind")
		return observesKind || observesFinalization
	})
}

// observe reconciles a key whether or not it is admitted here.
func (l *leased) observe(ctx context.Context, key string, p replica.Key, placed bool, origin backlog.Origin) (err error) {
	if len(l.replica.Engine.Stale()) > 0 {
		return controller.NewRequeueAfter(staleRetry)
	}
	ctx, lead := replica.NewLeadership(ctx, l.replica.Engine, l.subscription)
	defer func() { lead.End(controller.IsSkipKey(err)) }()
	// A reconciler may act on its key without asking, and its work counts in any case.
	if placed && lead.Claim(p.Name, p.Hash) {
		l.begin(lead.Ticket(p.Hash), origin)
	}
	return l.run(ctx, key, p, lead.Claim)
}
