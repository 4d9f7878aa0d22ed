// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ctrl "sigs.k8s.io/controller-runtime"
)

func newManager(options ctrl.Options) (ctrl.Manager, error) {
	return ctrl.NewManager(ctrl.GetConfigOrDie(), options)
}

func main() {
	ctrl.SetLogger(zap.New())
	mgr, err := newManager(ctrl.Options{
		LeaderElection: true, LeaderElectionID: "hello", LeaderElectionNamespace: os.Getenv("SYSTEM_NAMESPACE"),
		Metrics: server.Options{BindAddress: "0"},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
		log.Print("Hello, ", req)
		return ctrl.Result{}, nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
