// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// intended says why a shape of run does not succeed.
var intended = map[string]string{
	"finally":   "intended: a task fails, so that the finally task has to run",
	"cancelled": "intended: it is cancelled while a task runs",
}

func tektonDemo(t rig.T) {
	const namespaces, runs = 50, 140
	t.Logf("Building Tekton Pipelines, which takes minutes the first time, and starting kube-apiserver and etcd on loopback.")
	plugin := rig.Build(t, ".", "./cmd/kubectl-shard", "kubectl-shard")
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, namespaces)
	t.Logf("Running %d PipelineRuns in %d namespaces under Tekton's own controller.", runs, namespaces)
	release := c.ReleaseController("stock")
	c.Submit(0, runs, tekton.Shapes...)
	stock := c.WaitEnded(0)
	release.Stop()

	t.Logf("Running the same on a new cluster, while the sharded controller is scaled.")
	c = tekton.Start(t, rig.Options{Gate: rig.GateOff}, namespaces)
	sharded := c.Scale(runs, func(step string) {
		_, running := c.Outcomes()
		status, err := rig.Output(t.Context(), "", []string{"KUBECONFIG=" + c.Kubeconfig}, plugin, "status", "-n", tekton.System)
		rig.Check(t, err)
		t.Logf("\n== %s, with %d runs in flight\n$ kubectl shard status -n %s\n%s", step, running, tekton.System, status)
	})
	verdict(t, stock, sharded)
}

// verdict compares each run, and those nested in it, with the run of the same name under stock.
func verdict(t rig.T, stock, sharded map[string]tekton.Outcome) {
	t.Logf("\n== How the runs ended")
	var differences []string
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "SHAPE\tUNDER STOCK\tTHE SAME WHEN SHARDED\t")
	for _, shape := range tekton.Shapes {
		all, same, reason := 0, 0, ""
		for name, want := range stock {
			if !strings.HasPrefix(name, shape+"-") {
				continue
			}
			if all, reason = all+1, want.Reason; sharded[name] == want {
				same++
			} else {
				differences = append(differences, fmt.Sprintf("%s ended as %+v, and under stock as %+v", name, sharded[name], want))
			}
		}
		fmt.Fprintf(w, "%s\t%s\t%d of %d\t%s\n", shape, reason, same, all, intended[shape])
	}
	rig.Check(t, w.Flush())
	if differences = append(differences, tekton.Unexpected(sharded)...); len(differences) > 0 {
		t.Fatalf("sharded Tekton differs from stock:\n%s", strings.Join(differences, "\n"))
	}
	t.Logf("\nVerdict: all %d runs, nested ones included, ended as under stock Tekton, with as many TaskRuns and Pods.", len(sharded))
}
