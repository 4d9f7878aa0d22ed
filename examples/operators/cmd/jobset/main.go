// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command jobset runs JobSet's own reconcilers and webhooks under a sharded manager.
package main

import (
	"errors"
	"flag"
	"log"

	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	jobset "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	"sigs.k8s.io/jobset/pkg/controllers"
	"sigs.k8s.io/jobset/pkg/webhooks"

	"github.com/knshard/knshard/examples/operators/internal/program"
)

func main() {
	var serving webhook.Options
	flag.StringVar(&serving.Host, "webhook-host", "", "The address that serves webhooks.")
	flag.IntVar(&serving.Port, "webhook-port", webhook.DefaultPort, "Its port.")
	flag.StringVar(&serving.CertDir, "cert-dir", "", "A folder with tls.crt and tls.key.")
	flag.Parse()
	if err := run(serving); err != nil {
		log.Fatal(err)
	}
}

func run(serving webhook.Options) error {
	if err := jobset.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	mgr, err := program.NewManager(ctrl.Options{LeaderElectionID: "6d4f6a47.jobset.x-k8s.io", WebhookServer: webhook.NewServer(serving)})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := errors.Join(controllers.SetupJobSetIndexes(ctx, mgr.GetFieldIndexer()), controllers.SetupPodIndexes(ctx, mgr.GetFieldIndexer())); err != nil {
		return err
	}
	// JobSet's own main adds these after the start too, once it has its certificates.
	go func() {
		mgr.GetCache().WaitForCacheSync(ctx)
		if err := errors.Join(
			controllers.NewJobSetReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder("jobset")).SetupWithManager(mgr),
			controllers.NewPodReconciler(mgr.GetClient(), mgr.GetScheme(), mgr.GetEventRecorder("pod")).SetupWithManager(mgr),
			webhooks.Setup(mgr),
		); err != nil {
			log.Fatal(err)
		}
	}()
	return mgr.Start(ctx)
}
