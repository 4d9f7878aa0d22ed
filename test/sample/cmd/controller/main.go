// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command controller runs the sample controller, in any of the ways that the
// tests, the demo and the benchmarks need.
package main

import (
	"flag"
	"log"

	filteredfactory "knative.dev/pkg/client/injection/kube/informers/factory/filtered"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"

	_ "github.com/knshard/knshard/injection/informers/factory"
	_ "github.com/knshard/knshard/injection/informers/filtered"
	"github.com/knshard/knshard/injection/sharding"
	"github.com/knshard/knshard/reconciler/bucket"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	_ "github.com/knshard/knshard/test/sample/client/sharded/informers/factory"
	"github.com/knshard/knshard/test/sample/widget"
)

var (
	component = flag.String("component", "sample", "The component's name.")
	leases    = flag.Bool("leases", false, "Run in lease mode.")
	shards    = flag.Int("shards", 0, "Run in fixed mode, as a pod of a StatefulSet of this size.")
	wrap      = flag.Bool("wrap", false, "Wrap the controllers in bucket.Controllers. The default in lease mode.")
	primary   = flag.Bool("primary", true, "Name the controller's primary type.")
)

func main() {
	var selector *string
	flag.Func("selector", "Run in fixed mode, with this selector.", func(s string) error { selector = &s; return nil })
	flag.IntVar(&controller.DefaultThreadsPerController, "threads", 16, "Workers per controller.")
	cfg := injection.ParseAndGetRESTConfigOrDie()

	ctx := filteredfactory.WithSelectors(signals.NewContext(), widget.ChildLabel)
	if *shards > 0 {
		s, err := sharding.StatefulSetSelector(sharding.NamespaceKey, *shards)
		if err != nil {
			log.Fatal(err)
		}
		selector = &s
	}
	if selector != nil {
		ctx = sharding.WithShardSelector(ctx, *selector)
	}
	ctx = withCacheOptions(ctx)
	if *leases {
		ctx = bucket.WithLeases(ctx, *component, leaseOptions()...)
	}

	ctx, opts := instrument(ctx, cfg)
	ctor := widget.NewController(opts)
	if *primary {
		ctor = bucket.For(&samplev1.Widget{}, ctor)
	}
	ctx, ctors := withExtras(ctx, ctor)
	ctors = append(ctors, builtInControllers(opts.Journal)...)
	if *wrap || *leases && !isSet("wrap") {
		ctors = bucket.Controllers(ctors...)
	}
	if len(chosenHabits) > 0 {
		ctors[0] = afterHabits(ctors[0])
	}
	sharedmain.MainWithConfig(ctx, *component, cfg, append(ctors, strays(opts)...)...)
}

func isSet(name string) (set bool) {
	flag.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}
