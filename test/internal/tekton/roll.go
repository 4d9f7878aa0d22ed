// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

// Workload stands in for the controller of a Deployment or a StatefulSet.
type Workload struct {
	c    *Cluster
	Pods []*Pod
	// Linger keeps the last stock pod for longer, so that sharded ones which did not wait for it would show.
	Linger time.Duration
}

// Deploy applies m, and starts that many pods of it, each once the last is at work.
func (c *Cluster) Deploy(m Manifests, replicas int) *Workload {
	c.T.Helper()
	rig.Check(c.T, c.Apply(m...))
	w := &Workload{c: c}
	for i := range replicas {
		w.Pods = append(w.Pods, w.start(m, i))
		w.Pods[i].WaitForLog("Started workers")
	}
	return w
}

func (w *Workload) start(m Manifests, ordinal int) *Pod {
	name := fmt.Sprint(Component, "-", ordinal)
	if m.Workload().GetKind() == "Deployment" {
		name = fmt.Sprintf("%s-p%d", Component, len(w.c.Replicas))
	}
	p := w.c.Pod(m, name, brisk...)
	rig.Sleep(w.c.T, w.c.ProbeDelay)
	return p.WaitReady()
}

// Roll is a rolling update to m, from the newest pod to the oldest. A Deployment
// starts each new pod before it stops an old one, and a StatefulSet afterwards.
// It fails if a sharded pod has begun to work before the last stock one is stopped.
func (w *Workload) Roll(m Manifests) {
	w.c.T.Helper()
	rig.Check(w.c.T, w.c.Apply(m...))
	for i, old := range slices.Backward(w.Pods) {
		surge := m.Workload().GetKind() == "Deployment"
		if surge {
			w.Pods[i] = w.start(m, i)
		}
		if i == 0 && !old.Sharded {
			rig.Sleep(w.c.T, w.Linger)
		}
		for _, p := range w.Pods {
			if !old.Sharded && strings.Contains(p.Log(), "admitting their keys") {
				w.c.T.Fatalf("%s works beside the stock pod %s", p.Name, old.Name)
			}
		}
		if old.Stop(); !surge {
			w.Pods[i] = w.start(m, i)
		}
	}
}

// Stop scales to 0.
func (w *Workload) Stop() {
	w.c.T.Helper()
	for _, p := range slices.Backward(w.Pods) {
		p.Stop()
	}
	w.Pods = nil
}

// WhileRunning submits a run at every interval while do goes on, and waits for
// all to end. It returns the longest that one of them waited for its first child.
func (c *Cluster) WhileRunning(interval time.Duration, do func()) (pause time.Duration) {
	c.T.Helper()
	c.kubelet.takeLongestWait()
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		for ticks := time.Tick(interval); ; c.streamed++ {
			select {
			case <-stop:
				stopped <- nil
				return
			case <-ticks:
			}
			// This also ends the goroutine if the test does.
			if err := c.submit(c.streamed, Shapes); err != nil {
				stopped <- err
				return
			}
		}
	}()
	// Runs come before and after, since a pause may begin only as do ends.
	const margin = 8 * time.Second
	rig.Sleep(c.T, margin)
	do()
	rig.Sleep(c.T, margin)
	close(stop)
	rig.Check(c.T, <-stopped)
	c.WaitEnded(0)
	return c.kubelet.takeLongestWait()
}
