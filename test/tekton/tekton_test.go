// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package tekton compares sharded Tekton Pipelines with stock.
package tekton

import (
	"flag"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

var (
	runs       = flag.Int("runs", 48, "How many PipelineRuns to submit.")
	namespaces = flag.Int("namespaces", 16, "How many namespaces to spread them over.")
)

func TestShardedRunsEndAsStockOnesDo(t *testing.T) {
	var stock map[string]tekton.Outcome
	if !t.Run("stock", func(t *testing.T) {
		c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, *namespaces)
		c.Controller("stock", "--sharded=false")
		c.Submit(0, *runs, tekton.Shapes...)
		stock = c.WaitEnded(0)
		kinds := map[string]int{}
		for _, o := range stock {
			kinds[fmt.Sprintf("%+v", o)]++
		}
		if t.Log(kinds); len(kinds) != len(tekton.Shapes) {
			t.Error("each shape of run must end in one way of its own")
		}
	}) {
		return
	}
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		t.Run(string(gate), func(t *testing.T) {
			c := tekton.Start(t, rig.Options{Gate: gate}, *namespaces)
			sharded := c.Scale(*runs, func(step string) {
				_, running := c.Outcomes()
				t.Logf("%s: %d runs in flight", step, running)
			})
			if diff := cmp.Diff(stock, sharded); diff != "" {
				t.Errorf("outcomes (-stock +sharded):\n%s", diff)
			}
		})
	}
}
