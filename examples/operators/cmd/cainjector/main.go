// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command cainjector runs the reconcilers of cert-manager's CA injector under a sharded manager.
package main

import (
	"errors"
	"flag"
	"log"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/knshard/knshard/ctrlshard"
	"github.com/knshard/knshard/examples/operators/internal/program"
)

var byOwner = flag.Bool("by-owner", false, "Divide the webhook configurations, which are cluster-scoped.")

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if err := errors.Join(cmapi.AddToScheme(scheme.Scheme), apiextensionsv1.AddToScheme(scheme.Scheme), apiregistrationv1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	var opts []ctrlshard.Option
	if *byOwner {
		opts = append(opts, ctrlshard.ByOwner(&admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{}))
	}
	mgr, err := program.NewManager(ctrl.Options{
		LeaderElectionID: "cert-manager-cainjector-leader-election",
		Cache:            cache.Options{ReaderFailOnMissingInformer: true},
		// It watches only the metadata of Secrets.
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
	}, opts...)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	err = cainjector.RegisterAllInjectors(ctx, mgr, cainjector.SetupOptions{
		EnableCertificatesDataSource: true,
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName: true, cainjector.ValidatingWebhookConfigurationName: true,
			cainjector.APIServiceName: true, cainjector.CustomResourceDefinitionName: true,
		},
	})
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
