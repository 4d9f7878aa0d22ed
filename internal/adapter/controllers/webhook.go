// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"knative.dev/pkg/controller"
	"knative.dev/pkg/webhook"
)

func isWebhook(r controller.Reconciler) bool {
	switch r.(type) {
	case webhook.AdmissionController, webhook.ConversionController:
		return true
	}
	return false
}

// keepServing gives w the methods by which sharedmain knows inner for a webhook.
func keepServing(w wrapper, inner controller.Reconciler) controller.Reconciler {
	switch hook := inner.(type) {
	case webhook.AdmissionController:
		if stateless, ok := inner.(webhook.StatelessAdmissionController); ok {
			return struct {
				wrapper
				webhook.AdmissionController
				webhook.StatelessAdmissionController
			}{w, hook, stateless}
		}
		return struct {
			wrapper
			webhook.AdmissionController
		}{w, hook}
	case webhook.ConversionController:
		return struct {
			wrapper
			webhook.ConversionController
		}{w, hook}
	}
	return w
}
