// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command tekton runs the three controllers of Tekton Pipelines, unmodified, in
// lease mode. "make demo-tekton" shows it at work.
package main

import (
	"flag"
	"log"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1alpha1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/reconciler/pipelinerun"
	"github.com/tektoncd/pipeline/pkg/reconciler/resolutionrequest"
	"github.com/tektoncd/pipeline/pkg/reconciler/taskrun"
	"k8s.io/utils/clock"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"

	_ "github.com/knshard/knshard/examples/tekton/sharded/pipeline/informers/factory"
	_ "github.com/knshard/knshard/examples/tekton/sharded/resolution/informers/factory"
	_ "github.com/knshard/knshard/injection/informers/factory"
	_ "github.com/knshard/knshard/injection/informers/filtered"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
)

// component is Tekton's own, so that a rollout from its stock controller is safe.
const component = "tekton-pipelines-controller"

func main() {
	var opts pipeline.Options
	for name, image := range map[string]*string{
		"entrypoint-image":        &opts.Images.EntrypointImage,
		"nop-image":               &opts.Images.NopImage,
		"shell-image":             &opts.Images.ShellImage,
		"shell-image-win":         &opts.Images.ShellImageWin,
		"sidecarlogresults-image": &opts.Images.SidecarLogResultsImage,
		"workingdirinit-image":    &opts.Images.WorkingDirInitImage,
	} {
		flag.StringVar(image, name, "", "As for Tekton's own controller.")
	}
	sharded := flag.Bool("sharded", true, "Set to false to run as stock Tekton does.")
	probes := flag.Bool("probes", true, "Serve health probes on port 8080.")
	cfg := injection.ParseAndGetRESTConfigOrDie()
	if err := opts.Images.Validate(); err != nil {
		log.Fatal(err)
	}

	ctx := filteredfactory.WithSelectors(signals.NewContext(), v1beta1.ManagedByLabelKey)
	if !*probes {
		ctx = sharedmain.WithHealthProbesDisabled(ctx)
	}
	if *sharded {
		// A policy that is missing from the cache means a signature check is skipped.
		ctx = sharding.WithFullCache(ctx, &v1alpha1.VerificationPolicy{})
		ctx = bucket.WithLeases(ctx, component)
	}
	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(
		taskrun.NewController(&opts, clock.RealClock{}),
		pipelinerun.NewController(&opts, clock.RealClock{}),
		resolutionrequest.NewController(clock.RealClock{}),
	)...)
}
