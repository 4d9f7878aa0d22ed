// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/knshard/knshard/ctrlshard"
)

// These parts are about options that most operators leave alone.

// configureOptions keeps Secrets whole, has Lists of Roles return the share, and sets the election's other options.
func configureOptions(o *ctrl.Options) []ctrlshard.Option {
	o.LeaderElectionLabels = map[string]string{"team": "sample"}
	o.LeaderElectionConfig = rest.AddUserAgent(ctrl.GetConfigOrDie(), "elector")
	return []ctrlshard.Option{ctrlshard.WithFullCache(&corev1.Secret{}), ctrlshard.WithShareLists(&rbacv1.Role{})}
}

// addRemoval has /remove stop the informer of PodDisruptionBudgets.
func addRemoval(o *operator) error {
	http.HandleFunc("/remove", func(w http.ResponseWriter, req *http.Request) {
		if err := o.GetCache().RemoveInformer(req.Context(), ways["lazy"].empty()); err != nil {
			fmt.Fprint(w, err)
		}
	})
	return nil
}

// configureNamespaces caches only the first four tenants.
func configureNamespaces(o *ctrl.Options) []ctrlshard.Option {
	o.Cache.DefaultNamespaces = map[string]cache.Config{"tenant-000": {}, "tenant-001": {}, "tenant-002": {}, "tenant-003": {}}
	return nil
}
