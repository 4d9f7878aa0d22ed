// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"time"

	"github.com/knshard/knshard/reconciler/bucket"
)

// serveProbes answers every path with 200, as the release does, apart from
// readiness. It returns only if it fails, since liveness must pass during a drain.
func serveProbes(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/readiness", func(w http.ResponseWriter, _ *http.Request) {
		if err := bucket.Ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: ":" + cmp.Or(os.Getenv("PROBES_PORT"), "8080"), Handler: mux, ReadHeaderTimeout: time.Minute}
	return server.ListenAndServe()
}
