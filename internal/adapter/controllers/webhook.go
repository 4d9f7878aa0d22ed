// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package controllers

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	apixv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/webhook"

	"github.com/knshard/knshard/internal/cache/readers"
)

func isWebhook(r controller.Reconciler) bool {
	switch r.(type) {
	case webhook.AdmissionController, webhook.ConversionController:
		return true
	}
	return false
}

// keepServing gives w the methods by which sharedmain knows inner for a webhook.
func keepServing(w wrapper, inner controller.Reconciler, g *readers.Registry) controller.Reconciler {
	switch hook := inner.(type) {
	case webhook.AdmissionController:
		if stateless, ok := inner.(webhook.StatelessAdmissionController); ok {
			return struct {
				wrapper
				webhook.AdmissionController
				webhook.StatelessAdmissionController
			}{w, admission{hook, g}, stateless}
		}
		return struct {
			wrapper
			webhook.AdmissionController
		}{w, admission{hook, g}}
	case webhook.ConversionController:
		return struct {
			wrapper
			webhook.ConversionController
		}{w, conversion{hook, g}}
	}
	return w
}

// admission and conversion serve each request as a reader of its own. A Get that fails has told the webhook why.
type admission struct {
	webhook.AdmissionController
	readers *readers.Registry
}

func (a admission) Admit(ctx context.Context, req *admissionv1.AdmissionRequest) (resp *admissionv1.AdmissionResponse) {
	err := a.readers.Serve(ctx, func(ctx context.Context) { resp = a.AdmissionController.Admit(ctx, req) })
	if resp == nil && err != nil {
		return webhook.MakeErrorStatus("%v", err)
	}
	return resp
}

type conversion struct {
	webhook.ConversionController
	readers *readers.Registry
}

func (c conversion) Convert(ctx context.Context, req *apixv1.ConversionRequest) (resp *apixv1.ConversionResponse) {
	err := c.readers.Serve(ctx, func(ctx context.Context) { resp = c.ConversionController.Convert(ctx, req) })
	if resp == nil && err != nil {
		return &apixv1.ConversionResponse{UID: req.UID, Result: apierrors.NewInternalError(err).Status()}
	}
	return resp
}
