// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bucket_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"

	"github.com/knshard/knshard/reconciler/bucket"
)

var newJobController, newPodController injection.ControllerConstructor

func Example() {
	ctx := bucket.WithLeases(signals.NewContext(), "controller")
	sharedmain.MainWithContext(ctx, "controller", bucket.Controllers(newPodController)...)
}

// The context outlives its parent only while there are rows to hand over.
func ExampleWithLeases() {
	parent, signal := context.WithCancel(context.Background())
	ctx := bucket.WithLeases(parent, "controller", bucket.WithDrainLimit(time.Minute))
	signal()
	<-ctx.Done()
	fmt.Println(ctx.Err())
	// Output: context canceled
}

func ExampleReady() {
	ctx := bucket.WithLeases(context.Background(), "controller")

	mux := http.NewServeMux()
	mux.HandleFunc("/readiness", func(w http.ResponseWriter, _ *http.Request) {
		if err := bucket.Ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})

	probe := httptest.NewRecorder()
	mux.ServeHTTP(probe, httptest.NewRequestWithContext(ctx, http.MethodGet, "/readiness", nil))
	fmt.Print(probe.Code, " ", probe.Body)
	// Output: 503 this replica has not joined, or is leaving
}

func ExampleByOwner() {
	ctx, component, cfg := signals.NewContext(), "controller", injection.ParseAndGetRESTConfigOrDie()

	ctx = bucket.WithLeases(ctx, component, bucket.ByOwner(&batchv1.Job{}, &corev1.Pod{}))
	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(
		bucket.For(&batchv1.Job{}, newJobController),
	)...)
}

func ExampleByUID() {
	ctx, component, cfg := signals.NewContext(), "controller", injection.ParseAndGetRESTConfigOrDie()

	ctx = bucket.WithLeases(ctx, component, bucket.ByUID(&corev1.Pod{}))
	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(
		bucket.For(&corev1.Pod{}, newPodController),
	)...)
}
