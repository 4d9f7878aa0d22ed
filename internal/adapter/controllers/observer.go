// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"
	"reflect"

	"knative.dev/pkg/controller"

	"github.com/knshard/knshard/internal/replica"
	"github.com/knshard/knshard/internal/replica/backlog"
)

// This file is about reconcilers that run on every replica for every key.

// maxNesting bounds how many wrappers observes looks through, which may point at each other.
const maxNesting = 6

// observes reports whether a reconciler has a part for replicas that do not lead.
// Generated code keeps the adopter's reconciler in a private field.
func observes(r controller.Reconciler) bool {
	return hasObserver(reflect.ValueOf(r), maxNesting)
}

func hasObserver(v reflect.Value, depth int) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || depth == 0 {
		return false
	}
	// With constant names, the linker need not keep every method of every type.
	t := v.Type()
	_, observesKind := t.MethodByName("ObserveKind")
	_, observesFinalization := t.MethodByName("ObserveFinalizeKind")
	if observesKind || observesFinalization {
		return true
	}
	if _, wraps := t.MethodByName("Reconcile"); !wraps {
		return false
	}
	if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			if hasObserver(v.Field(i), depth-1) {
				return true
			}
		}
	}
	return false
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
