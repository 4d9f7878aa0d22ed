// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command tekton runs the three controllers of Tekton Pipelines, unmodified, in
// lease mode. "make demo-tekton" shows it at work.
package main

import (
	"errors"
	"flag"
	"log"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1alpha1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	resolution "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	"github.com/tektoncd/pipeline/pkg/reconciler/pipelinerun"
	"github.com/tektoncd/pipeline/pkg/reconciler/resolutionrequest"
	"github.com/tektoncd/pipeline/pkg/reconciler/taskrun"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
	byOwner := false
	flag.Func("shard-key", `"namespace" (the default), or "owner" if most runs are in one namespace.`, func(key string) error {
		key = strings.ToLower(strings.TrimSpace(key))
		if byOwner = key == "owner"; !byOwner && key != "namespace" {
			return errors.New("use namespace or owner")
		}
		return nil
	})
	strict := flag.Bool("strict-reads", false, "Stop at the first read outside this replica's share.")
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
		var options []bucket.Option
		if byOwner {
			divided := []runtime.Object{&v1.PipelineRun{}, &v1.TaskRun{}, &v1beta1.CustomRun{}, &corev1.Pod{}}
			options = append(options, bucket.ByOwner(divided...))
			// A nested run looks up its ancestors, and any run may meet an orphan that has its child's name.
			ctx = sharding.WithReadThrough(ctx, divided...)
		}
		ctx = bucket.WithLeases(ctx, component, options...)
	}
	if *strict {
		ctx = sharding.WithStrictReads(ctx)
	}
	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(
		bucket.For(&v1.TaskRun{}, taskrun.NewController(&opts, clock.RealClock{})),
		bucket.For(&v1.PipelineRun{}, pipelinerun.NewController(&opts, clock.RealClock{})),
		bucket.For(&resolution.ResolutionRequest{}, resolutionrequest.NewController(clock.RealClock{})),
	)...)
}
