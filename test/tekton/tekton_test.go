// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package tekton compares sharded Tekton Pipelines with stock.
package tekton

import (
	"flag"
	"fmt"
	"testing"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

var (
	runs       = flag.Int("runs", 28, "How many PipelineRuns to submit.")
	namespaces = flag.Int("namespaces", 14, "How many namespaces to spread them over, under the namespace key.")
	allGates   = flag.Bool("all-gates", false, "Run the owner key with the gate on too, though it sends no selector.")
)

func wantEnds(t *testing.T, outcomes map[string]tekton.Outcome) {
	t.Helper()
	for _, wrong := range tekton.Unexpected(outcomes) {
		t.Error(wrong)
	}
	t.Logf("%d PipelineRuns ended, nested ones included", len(outcomes))
}

func TestShardedRunsEndAsStockOnesDo(t *testing.T) {
	t.Run("stock", func(t *testing.T) {
		c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 1)
		c.Controller("stock", tekton.Stock)
		c.Submit(0, *runs, tekton.Shapes...)
		wantEnds(t, c.WaitEnded(0))
	})
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		for key, namespaces := range map[string]int{"namespace": *namespaces, "owner": 1} {
			if key == "owner" && gate == rig.GateOn && !*allGates {
				continue
			}
			t.Run(fmt.Sprint(key, " key, ", gate), func(t *testing.T) {
				c := tekton.Start(t, rig.Options{Gate: gate}, namespaces)
				wantEnds(t, c.Scale(*runs, func(step string) {
					_, running := c.Outcomes()
					t.Logf("%s: %d runs in flight", step, running)
				}, "--shard-key="+key))
			})
		}
	}
}
