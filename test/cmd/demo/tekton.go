// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

func tektonDemo(t rig.T) {
	const namespaces, runs = 50, 200
	t.Logf("Building Tekton Pipelines, which takes minutes the first time, and starting kube-apiserver and etcd on loopback.")
	c := tekton.Start(t, rig.Options{}, namespaces)
	t.Logf("Submitting %d PipelineRuns to %d namespaces while the controller is scaled.", runs, namespaces)

	report := func(step string) {
		outcomes, running := c.Outcomes()
		t.Logf("\n%s: %d runs submitted, %d in flight", step, len(outcomes), running)
		for _, r := range c.Live() {
			_, report, err := c.Bucket(r.Name)
			rig.Check(t, err)
			t.Logf("  %s caches %d objects", r.Name, report.Objects())
		}
	}
	ends := map[string]int{}
	for name, o := range c.Scale(runs, report) {
		shape, rest, _ := strings.Cut(name, "-")
		if strings.Contains(rest, "-") {
			continue // It is part of a nested run.
		}
		ends[fmt.Sprintf("%s runs ended as %s, with %d TaskRuns and %d Pods each", shape, o.Reason, o.TaskRuns, o.Pods)]++
	}
	c.WaitQuiet()
	report("At the end")
	t.Logf("")
	for _, end := range slices.Sorted(maps.Keys(ends)) {
		t.Logf("%d %s", ends[end], end)
	}
}
