// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package operators runs real operators' reconcilers under ctrlshard and under a
// stock manager, at controller-runtime's default timing, and compares what comes of them.
package operators

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/test/internal/rig"
)

const module = "examples/operators"

var namespaces = rig.Tenants(24)

// outcomes describe objects, by their kinds and keys.
type outcomes map[string]string

// subject is one operator on one cluster.
type subject interface {
	// start starts a replica, and retire is told of one that is about to end.
	start(name string, args ...string) *rig.Replica
	retire(*rig.Replica)
	// round does some work, and calls meanwhile before the operator can have finished that.
	round(name string, meanwhile func())
	outcomes() outcomes
}

// variant is a way to run an operator.
type variant struct {
	gate rig.Gate
	args []string
}

var (
	stock   = variant{rig.GateOn, []string{"--stock"}}
	sharded = map[string]variant{"gate on": {gate: rig.GateOn}, "gate off": {gate: rig.GateOff}}
)

// compare holds each variant's outcomes to stock's.
func compare(t *testing.T, install func(*rig.Cluster) subject, variants map[string]variant) {
	var want outcomes
	if !t.Run("stock", func(t *testing.T) { want = stock.run(t, install) }) {
		return
	}
	for name, v := range variants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := v.run(t, install)
			if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
				t.Errorf("outcomes (-stock +sharded):\n%s", diff)
			}
			t.Logf("%d objects are as under stock", len(got))
		})
	}
}

// run goes through a join, a stop and a kill, with work under way in each.
func (v variant) run(t *testing.T, install func(*rig.Cluster) subject) outcomes {
	c := rig.Start(t, rig.Options{Gate: v.gate})
	c.CreateNamespaces(namespaces...)
	s := install(c)
	// The oldest replica is stock's leader, and has the cluster-scoped keys otherwise.
	a := s.start("a", v.args...)
	s.round("alone", func() {})
	s.round("join", func() {
		s.start("b", v.args...)
		s.start("c", v.args...)
	})
	if !slices.Contains(v.args, "--stock") {
		waitDivided(c)
	}
	s.round("level", func() {})
	s.round("stop", func() {
		s.retire(a)
		a.Stop()
	})
	s.round("kill", func() {
		s.retire(c.Live()[0])
		c.Live()[0].Kill()
	})
	for _, r := range c.Replicas {
		for _, text := range []string{"not held", "forbidden", "panic"} {
			if _, rest, found := strings.Cut(r.Log(), text); found {
				t.Errorf("%s has logged %s%.300s", r.Name, text, rest)
			}
		}
	}
	return s.outcomes()
}

// waitDivided waits until each replica has objects.
func waitDivided(c *rig.Cluster) {
	for _, r := range c.Live() {
		rig.Eventually(c.T, r.Name+" has a share", func() error {
			_, report, err := c.Bucket(r.Name)
			if err == nil && report.Largest == 0 {
				return errors.New("it has none")
			}
			return err
		})
	}
}
