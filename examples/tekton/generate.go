// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

//go:generate go tool injection-gen-shard --input-dirs github.com/tektoncd/pipeline/pkg/apis/pipeline/v1alpha1,github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1,github.com/tektoncd/pipeline/pkg/apis/pipeline/v1 --versioned-clientset-package github.com/tektoncd/pipeline/pkg/client/clientset/versioned --external-versions-informers-package github.com/tektoncd/pipeline/pkg/client/informers/externalversions --injection-package github.com/tektoncd/pipeline/pkg/client/injection --output-package github.com/knshard/knshard/examples/tekton/sharded/pipeline --output-dir sharded/pipeline --go-header-file ../../hack/boilerplate.go.txt
//go:generate go tool injection-gen-shard --input-dirs github.com/tektoncd/pipeline/pkg/apis/resolution/v1alpha1,github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1 --versioned-clientset-package github.com/tektoncd/pipeline/pkg/client/resolution/clientset/versioned --external-versions-informers-package github.com/tektoncd/pipeline/pkg/client/resolution/informers/externalversions --injection-package github.com/tektoncd/pipeline/pkg/client/resolution/injection --output-package github.com/knshard/knshard/examples/tekton/sharded/resolution --output-dir sharded/resolution --go-header-file ../../hack/boilerplate.go.txt
