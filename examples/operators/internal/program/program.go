// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package program has what the two operators' mains share.
package program

import (
	"flag"
	"os"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/knshard/knshard/ctrlshard"
)

var (
	stock   = flag.Bool("stock", false, "Use a stock manager, for a comparison.")
	metrics = flag.String("metrics-bind-address", "0", "The address that serves metrics, or 0 for none.")
)

// NewManager elects in the namespace that SYSTEM_NAMESPACE names, or else in the pod's. The flags must have been parsed.
func NewManager(options ctrl.Options, opts ...ctrlshard.Option) (ctrl.Manager, error) {
	ctrl.SetLogger(zap.New())
	options.LeaderElection = true
	options.LeaderElectionNamespace = os.Getenv("SYSTEM_NAMESPACE")
	options.Metrics = server.Options{BindAddress: *metrics}
	cfg := ctrl.GetConfigOrDie()
	// The injector takes its name as a field manager from this.
	cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	if *stock {
		return ctrl.NewManager(cfg, options)
	}
	return ctrlshard.NewManager(cfg, options, opts...)
}
