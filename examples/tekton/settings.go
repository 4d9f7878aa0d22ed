// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
)

// The values of -shard-key.
const (
	namespaceKey = "namespace"
	ownerKey     = "owner"
)

type settings struct {
	// These are the release's. Their names and defaults follow its cmd/controller.
	tekton    pipeline.Options
	namespace string
	disableHA bool

	sharded, strictReads, probes bool
	// shardKey is empty unless the flag is given.
	shardKey   string
	drainLimit time.Duration
	// memoryLimit is zero unless the flag is given.
	memoryLimit resource.QuantityValue
}

// readSettings parses the flags and the environment.
func readSettings() (*settings, *rest.Config, error) {
	s := &settings{}
	if err := s.defineReleaseFlags(); err != nil {
		return nil, nil, err
	}
	s.defineShardFlags()
	cfg := injection.ParseAndGetRESTConfigOrDie()
	setRateLimits(cfg)
	// Whoever names a shard key runs several replicas, and each would reconcile everything.
	if s.disableHA && s.sharded && s.shardKey != "" {
		return nil, nil, errors.New("-disable-ha turns off the Leases that -shard-key needs: remove one of the two flags")
	}
	return s, cfg, errors.Join(checkRelease(os.Getenv("TEKTON_RELEASE")), s.tekton.Images.Validate())
}

func (s *settings) defineReleaseFlags() error {
	threads := &controller.DefaultThreadsPerController
	if text, set := os.LookupEnv("THREADS_PER_CONTROLLER"); set {
		var err error
		if *threads, err = strconv.Atoi(text); err != nil {
			return fmt.Errorf("THREADS_PER_CONTROLLER must be a whole number: %w", err)
		}
	}
	flag.IntVar(threads, "threads-per-controller", *threads, "Workers for each controller, in each replica. THREADS_PER_CONTROLLER sets the default.")
	flag.StringVar(&s.namespace, "namespace", "", "Watch this namespace only. The default is all.")
	flag.BoolVar(&s.disableHA, "disable-ha", false, "Run with no election, and so with no sharding.")
	flag.DurationVar(&s.tekton.ResyncPeriod, "resync-period", controller.DefaultResyncPeriod, "How often every object is reconciled again.")
	images := &s.tekton.Images
	for name, image := range map[string]*string{
		"entrypoint-image":        &images.EntrypointImage,
		"nop-image":               &images.NopImage,
		"shell-image":             &images.ShellImage,
		"shell-image-win":         &images.ShellImageWin,
		"sidecarlogresults-image": &images.SidecarLogResultsImage,
		"workingdirinit-image":    &images.WorkingDirInitImage,
	} {
		flag.StringVar(image, name, "", "As for Tekton's own controller.")
	}
	return nil
}

func (s *settings) defineShardFlags() {
	flag.BoolVar(&s.sharded, "sharded", true, "Set to false to run as stock Tekton does.")
	flag.Func("shard-key", `"namespace" (the default), or "owner" if most runs are in one namespace.`, func(key string) error {
		if s.shardKey = strings.ToLower(strings.TrimSpace(key)); s.shardKey != namespaceKey && s.shardKey != ownerKey {
			return errors.New("use namespace or owner")
		}
		return nil
	})
	flag.DurationVar(&s.drainLimit, "drain-limit", 20*time.Second, "How long a handover may take. Keep the pod's grace period 10 s longer.")
	flag.Var(&s.memoryLimit, "memory-limit", "A quantity such as 2Gi, for a container that has no limit of its own.")
	flag.BoolVar(&s.strictReads, "strict-reads", false, "Stop at the first read that borrows from another replica's share.")
	flag.BoolVar(&s.probes, "probes", true, "Serve health probes, on PROBES_PORT or else 8080.")
}

// setRateLimits doubles the limits, given or not, as the release does.
func setRateLimits(cfg *rest.Config) {
	cfg.QPS = 2 * cmp.Or(cfg.QPS, 2*rest.DefaultQPS)
	cfg.Burst = 2 * cmp.Or(cfg.Burst, rest.DefaultBurst)
}
