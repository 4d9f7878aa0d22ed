// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// interval is the time between two runs while a rollout goes on.
const interval = time.Second

func TestRollFromAStockDeploymentAndBack(t *testing.T) {
	t.Parallel()
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 14)
	w := c.Deploy(c.Release, 2)
	w.Linger = 2 * rig.LeaseDuration
	pause := c.WhileRunning(interval, func() {
		w.Roll(c.Sharded)
		c.WaitShared()
		w.Roll(c.Release)
	})
	t.Logf("the longest wait was %v", pause)
	wantEnds(t, c.WaitEnded(0))
}

func TestRollFromAStockStatefulSetAndBack(t *testing.T) {
	t.Parallel()
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 14)
	c.SetTiming(rig.LeaseDuration, rig.RenewDeadline, rig.RetryPeriod, "buckets", "3")
	stock := c.Release.ByOrdinal(t)
	sharded := stock.Overlay(t, "# - statefulset", "- statefulset")
	w := c.Deploy(stock, 3)
	w.Linger = 2 * rig.LeaseDuration
	w.Pods[0].WaitForLog("Running with StatefulSet leader election")

	pause := c.WhileRunning(interval, func() {
		// One pod is replaced, and the rollout is undone.
		rig.Check(t, c.Apply(sharded...))
		w.Pods[2].Stop()
		canary := c.Pod(sharded, w.Pods[2].Name).WaitReady()
		canary.WaitForLog(`"pods":["` + w.Pods[0].Name + `","` + w.Pods[1].Name + `"]`)
		c.RemoveOverlay(sharded, stock)
		canary.Stop()
		w.Pods[2] = c.Pod(stock, canary.Name).WaitReady()

		w.Roll(sharded)
		c.WaitShared()

		unsharded := sharded.Edit(t, func(c *corev1.Container) { c.Args = append(c.Args, tekton.Stock) })
		for _, back := range []tekton.Manifests{stock, unsharded} {
			// The server learns of a policy a moment late. This one has been deleted and created again.
			rig.Eventually(t, "a rolling update to ordinal election is refused", func() error {
				if err := c.Apply(back.Workload()); err == nil || !strings.Contains(err.Error(), "Scale the StatefulSet to 0") {
					return errors.Join(errors.New("it is not"), err, c.Apply(sharded.Workload()))
				}
				return nil
			})
		}
		rig.Check(t, c.Apply(sharded.Edit(t, func(c *corev1.Container) { c.Image += ":next" }).Workload()))

		w.Stop()
		c.DeleteLeases()
		c.RemoveOverlay(sharded, stock)
		c.Deploy(stock, 3)
	})
	t.Logf("the longest wait was %v", pause)
	wantEnds(t, c.WaitEnded(0))
}
