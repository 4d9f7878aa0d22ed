// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package eventing is Knative Eventing's control plane in lease mode. The four
// programs in cmd take the place of a release's, and run its reconcilers unmodified.
package eventing

//go:generate go tool injection-gen-shard --input-dirs knative.dev/eventing/pkg/apis/eventing/v1,knative.dev/eventing/pkg/apis/eventing/v1alpha1,knative.dev/eventing/pkg/apis/eventing/v1beta1,knative.dev/eventing/pkg/apis/eventing/v1beta2,knative.dev/eventing/pkg/apis/eventing/v1beta3,knative.dev/eventing/pkg/apis/flows/v1,knative.dev/eventing/pkg/apis/messaging/v1,knative.dev/eventing/pkg/apis/sinks/v1alpha1,knative.dev/eventing/pkg/apis/sources/v1,knative.dev/eventing/pkg/apis/sources/v1alpha1,knative.dev/eventing/pkg/apis/sources/v1beta2 --versioned-clientset-package knative.dev/eventing/pkg/client/clientset/versioned --external-versions-informers-package knative.dev/eventing/pkg/client/informers/externalversions --injection-package knative.dev/eventing/pkg/client/injection --output-package github.com/knshard/knshard/examples/eventing/sharded --output-dir sharded --go-header-file ../../hack/boilerplate.go.txt
