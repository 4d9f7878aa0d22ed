// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
)

// Every step has a command, or the controller would ask an image registry for it.
const steps = `steps: [{name: step, image: none, command: ["true"]}]`

// pipelines are the shapes of run. The kubelet fails a task named "fail", fails
// one named "flaky" twice, and cancels the run of one named "hang".
var pipelines = map[string]string{
	"sequential": `{tasks: [{name: a, TASK}, {name: b, runAfter: [a], TASK}]}`,
	"matrix": `{tasks: [
		{name: fan, matrix: {params: [{name: p, value: [one, two, three]}]}, taskSpec: {params: [{name: p, type: string}], ` + steps + `}},
		{name: join, runAfter: [fan], TASK}]}`,
	"finally":   `{tasks: [{name: fail, TASK}, {name: skipped, runAfter: [fail], TASK}], finally: [{name: tidy, TASK}]}`,
	"cancelled": `{tasks: [{name: a, TASK}, {name: hang, runAfter: [a], TASK}, {name: never, runAfter: [hang], TASK}]}`,
	"retries":   `{tasks: [{name: flaky, retries: 2, TASK}]}`,
	"nested":    `{tasks: [{name: middle, pipelineRef: {name: middle}}, {name: after, runAfter: [middle], TASK}]}`,
	"custom":    `{tasks: [{name: wait, taskRef: {apiVersion: example.dev/v1, kind: Wait}}, {name: after, runAfter: [wait], TASK}]}`,
}

// referred are the Pipelines that the shape "nested" runs. Before the middle one
// starts the inner one, Tekton looks up its parent, in search of a cycle.
var referred = map[string]string{
	"middle": `{tasks: [{name: inner, pipelineRef: {name: inner}}]}`,
	"inner":  `{tasks: [{name: a, TASK}]}`,
}

// create creates one of Tekton's objects from YAML, in which TASK stands for a task's body.
func (c *Cluster) create(namespace, kind, name, spec string) error {
	text := fmt.Sprintf("{apiVersion: tekton.dev/v1, kind: %s, metadata: {name: %s}, spec: %s}",
		kind, name, strings.NewReplacer("TASK", "taskSpec: {"+steps+"}", "\t", " ").Replace(spec))
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		return err
	}
	_, err := c.resource(strings.ToLower(kind)+"s").Namespace(namespace).Create(c.T.Context(), obj, metav1.CreateOptions{})
	return err
}

// matrixSize is the number of values in the shape "matrix".
const matrixSize = 3

// Shapes are the names of all shapes of run.
var Shapes = []string{"sequential", "matrix", "finally", "cancelled", "retries", "nested", "custom"}

// Submit creates the runs numbered from first up to end, each of one of the shapes.
func (c *Cluster) Submit(first, end int, shapes ...string) {
	c.T.Helper()
	rig.Parallel(c.T, end-first, func(i int) error { return c.submit(first+i, shapes) })
}

// Burst creates runs of two tasks in one namespace. Call it once.
func (c *Cluster) Burst(namespace string, runs int) {
	c.T.Helper()
	const first = 1_000_000
	rig.Parallel(c.T, runs, func(i int) error {
		return c.create(namespace, "PipelineRun", fmt.Sprint("sequential-", first+i), "{pipelineSpec: "+pipelines["sequential"]+"}")
	})
}

func (c *Cluster) submit(i int, shapes []string) error {
	shape := shapes[(i%len(c.Namespaces)+i/len(c.Namespaces))%len(shapes)]
	name := fmt.Sprint(shape, "-", i)
	c.kubelet.expect(name)
	return c.create(c.Namespaces[i%len(c.Namespaces)], "PipelineRun", name, "{pipelineSpec: "+pipelines[shape]+"}")
}

// Outcome is how a run ended, and how many children were created for it.
type Outcome struct {
	// Reason is empty while the run is going on.
	Reason         string
	TaskRuns, Pods int
	// OtherRuns counts CustomRuns and nested PipelineRuns.
	OtherRuns int
}

// Outcomes returns the state of every run by name, and how many have not ended.
func (c *Cluster) Outcomes() (outcomes map[string]Outcome, running int) {
	c.T.Helper()
	list, err := c.resource("pipelineruns").List(c.T.Context(), metav1.ListOptions{})
	rig.Check(c.T, err)
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	outcomes = map[string]Outcome{}
	for _, run := range list.Items {
		var parsed struct {
			Status struct{ Conditions []metav1.Condition }
		}
		text, err := run.MarshalJSON()
		rig.Check(c.T, errors.Join(err, json.Unmarshal(text, &parsed)))
		o := c.kubelet.created[run.GetName()]
		if done := meta.FindStatusCondition(parsed.Status.Conditions, "Succeeded"); done != nil && done.Status != metav1.ConditionUnknown {
			o.Reason = done.Reason
		} else {
			running++
		}
		outcomes[run.GetName()] = o
	}
	return outcomes, running
}

// WaitEnded waits until no more than some runs are going on.
func (c *Cluster) WaitEnded(some int) (outcomes map[string]Outcome) {
	c.T.Helper()
	rig.EventuallyWithin(c.T, 20*time.Minute, "the runs have ended", func() error {
		var running int
		if outcomes, running = c.Outcomes(); running > some {
			if len(c.Live()) == 0 {
				c.T.Fatalf("%d runs have not ended, and every controller has exited", running)
			}
			// The list is costly.
			rig.Sleep(c.T, time.Duration(len(outcomes))*4*time.Millisecond)
			return fmt.Errorf("%d have not", running)
		}
		return nil
	})
	return outcomes
}

// Scale submits runs while replicas go from 1 to 4, and down to 2 by a SIGTERM
// and a SIGKILL. Each change comes with a quarter of the runs just submitted.
// args are for the replicas.
func (c *Cluster) Scale(runs int, report func(step string), args ...string) map[string]Outcome {
	c.T.Helper()
	start := func(names ...string) {
		for _, name := range names {
			c.Controller(name, args...)
		}
	}
	for i, step := range []struct {
		name   string
		change func()
	}{
		{"1 replica", func() { start("tekton-1") }},
		{"4 replicas", func() { start("tekton-2", "tekton-3", "tekton-4") }},
		{"3 replicas, after a SIGTERM", func() { c.Replicas[0].Stop() }},
		{"2 replicas, after a SIGKILL", func() { c.waitFannedOut(); c.Replicas[1].Kill() }},
	} {
		c.Submit(i*runs/4, (i+1)*runs/4, Shapes...)
		rig.Sleep(c.T, podTime/2)
		step.change()
		if !slices.Contains(args, Stock) {
			c.WaitShared()
		}
		report(step.name)
	}
	return c.WaitEnded(0)
}

// waitFannedOut waits until every matrix has all its TaskRuns. Tekton, sharded
// or not, takes the TaskRuns that it finds for the whole matrix, so a kill
// between two of their creations would change how that run ends.
func (c *Cluster) waitFannedOut() {
	c.T.Helper()
	submitted, _ := c.Outcomes()
	rig.EventuallyWithin(c.T, 5*time.Minute, "every matrix has fanned out", func() error {
		c.kubelet.mu.Lock()
		defer c.kubelet.mu.Unlock()
		for name := range submitted {
			if n := c.kubelet.created[name].TaskRuns; strings.HasPrefix(name, "matrix-") && n < matrixSize {
				return fmt.Errorf("%s has %d TaskRuns", name, n)
			}
		}
		return nil
	})
}

// WaitShared waits until every running replica has synced rows, and no other has any.
func (c *Cluster) WaitShared() {
	c.T.Helper()
	rig.Eventually(c.T, "every replica has a share", func() error {
		var all hashrange.Set
		for _, r := range c.Live() {
			_, report, err := c.Bucket(r.Name)
			if err != nil || report.Objects() == 0 {
				return fmt.Errorf("%s has none: %w", r.Name, err)
			}
			all = all.Union(report.SyncedRanges())
		}
		if !all.Equal(hashrange.All()) {
			return errors.New("some rows are not synced")
		}
		return nil
	})
}
