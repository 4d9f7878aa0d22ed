// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket

import (
	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/injection"

	"github.com/knshard/knshard/internal/adapter/controllers"
)

// Controllers wraps constructors so that their controllers reconcile only the
// keys that this replica owns. Lease mode needs it for every controller.
//
// In lease mode, a reconcile's context is cancelled if its key is taken away.
// In fixed mode keys are only checked, and held back while a cache is stale.
// With sharding off nothing is added.
//
// Whatever a reconcile reads is answered as under stock, and later changes to it
// reach the replica. A webhook's reconciler, and one that has ObserveKind, run on
// every replica for every key, and lead for the keys that the replica owns.
func Controllers(ctors ...injection.ControllerConstructor) []injection.ControllerConstructor {
	wrapped := make([]injection.ControllerConstructor, len(ctors))
	for i, ctor := range ctors {
		wrapped[i] = controllers.Wrap(ctor)
	}
	return wrapped
}

// For names the primary type of ctor's controller: the type of the objects
// that its keys stand for. ByOwner and ByUID need that to place the objects.
// Under the namespace key it helps only a reconciler that was not generated: its
// handovers wait for fewer keys, and if its keys are Namespaces, they are divided.
func For(primary runtime.Object, ctor injection.ControllerConstructor) injection.ControllerConstructor {
	return controllers.For(primary, ctor)
}
