// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command tekton takes the place of the controller of a Tekton Pipelines release.
// It runs the same three controllers, unmodified, in lease mode. docs/tekton.md
// says how to deploy it.
package main

import (
	"context"
	"log"

	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	resolution "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	"github.com/tektoncd/pipeline/pkg/reconciler/pipelinerun"
	"github.com/tektoncd/pipeline/pkg/reconciler/resolutionrequest"
	"github.com/tektoncd/pipeline/pkg/reconciler/taskrun"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/controller"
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
	s, cfg, err := readSettings()
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("Each replica has %d workers for each controller, and may make %g requests a second in bursts of %d",
		controller.DefaultThreadsPerController, cfg.QPS, cfg.Burst)
	ctx := injection.WithNamespaceScope(signals.NewContext(), s.namespace)
	ctx = filteredfactory.WithSelectors(ctx, v1beta1.ManagedByLabelKey)
	ctx = controller.WithResyncPeriod(ctx, s.tekton.ResyncPeriod)
	switch {
	case s.disableHA:
		log.Print("Sharding is off, because -disable-ha turns election off: run one replica only")
		ctx = sharedmain.WithHADisabled(ctx)
	case s.sharded:
		ctx = withSharding(ctx, s)
	}

	// Like the release's, this program serves its own probes, on a port that can be set.
	ctx = sharedmain.WithHealthProbesDisabled(ctx)
	if s.probes {
		go func() { log.Fatal("Cannot serve the probes; PROBES_PORT sets their port: ", serveProbes(ctx)) }()
	}
	sharedmain.MainWithConfig(ctx, component, cfg, bucket.Controllers(
		bucket.For(&v1.TaskRun{}, taskrun.NewController(&s.tekton, clock.RealClock{})),
		bucket.For(&v1.PipelineRun{}, pipelinerun.NewController(&s.tekton, clock.RealClock{})),
		bucket.For(&resolution.ResolutionRequest{}, resolutionrequest.NewController(clock.RealClock{})),
	)...)
}

func withSharding(ctx context.Context, s *settings) context.Context {
	options := []bucket.Option{bucket.WithDrainLimit(s.drainLimit)}
	if s.shardKey == ownerKey {
		options = append(options, bucket.ByOwner(&v1.PipelineRun{}, &v1.TaskRun{}, &v1beta1.CustomRun{}, &corev1.Pod{}))
	}
	if !s.memoryLimit.IsZero() {
		options = append(options, bucket.WithMemoryLimit(s.memoryLimit.Value()))
	}
	if s.strictReads {
		ctx = sharding.WithStrictReads(ctx)
	}
	return bucket.WithLeases(ctx, component, options...)
}
