// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package tekton compares sharded Tekton Pipelines with stock.
package tekton

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

var (
	runs       = flag.Int("runs", 28, "How many PipelineRuns to submit.")
	namespaces = flag.Int("namespaces", 14, "How many namespaces to spread them over, under the namespace key.")
	allGates   = flag.Bool("all-gates", false, "Run the owner key with the gate on too, though it sends no selector.")
	oldServer  = flag.String("old-server", "", "Compare on the kube-apiserver in this folder, which has no sharding.")
)

func wantEnds(t *testing.T, outcomes map[string]tekton.Outcome) {
	t.Helper()
	for _, wrong := range tekton.Unexpected(outcomes) {
		t.Error(wrong)
	}
	t.Logf("%d PipelineRuns ended, nested ones included", len(outcomes))
}

// start starts a cluster, which for an unknown gate has the old server.
func start(t *testing.T, gate rig.Gate, namespaces int) *tekton.Cluster {
	if gate != rig.GateUnknown {
		return tekton.Start(t, rig.Options{Gate: gate}, namespaces)
	}
	c := tekton.Start(t, rig.Options{Gate: gate, Assets: *oldServer}, namespaces)
	// The release's manifests set this, but a controller that is built on the release's pins does not need it.
	c.Sharded = c.Sharded.Edit(t, func(c *corev1.Container) {
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "KUBERNETES_MIN_VERSION" })
	})
	version, err := c.Kube.Discovery().ServerVersion()
	rig.Check(t, err)
	t.Log("server:", version)
	return c
}

func TestShardedRunsEndAsStockOnesDo(t *testing.T) {
	t.Parallel()
	gates := []rig.Gate{rig.GateOff, rig.GateOn}
	if *oldServer != "" {
		gates = []rig.Gate{rig.GateUnknown}
	}
	t.Run("stock", func(t *testing.T) {
		t.Parallel()
		c := start(t, gates[0], 1)
		c.ReleaseController("stock")
		c.Submit(0, *runs, tekton.Shapes...)
		wantEnds(t, c.WaitEnded(0))
	})
	for _, gate := range gates {
		for key, namespaces := range map[string]int{"namespace": *namespaces, "owner": 1} {
			if key == "owner" && gate == rig.GateOn && !*allGates {
				continue
			}
			t.Run(fmt.Sprint(key, " key, ", gate), func(t *testing.T) {
				t.Parallel()
				c := start(t, gate, namespaces)
				wantEnds(t, c.Scale(*runs, func(step string) {
					_, running := c.Outcomes()
					t.Logf("%s: %d runs in flight", step, running)
				}, "--shard-key="+key))
			})
		}
	}
}
