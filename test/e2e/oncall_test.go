// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

// The tests in this file have a witness look on during each fault of docs/failures.md.

var everyIncident = flag.Bool("every-incident", false, "Have TestOnCall cause every fault, and not only a few.")

var (
	defaultTiming = timing{defaultLeaseDuration, 40 * time.Second, 10 * time.Second}
	// fifthTiming has the same proportions.
	fifthTiming = timing{defaultTiming.lease / 5, defaultTiming.deadline / 5, defaultTiming.period / 5}
)

// untilItPages is how long a fault must last, at fifthTiming, for an alert that waits five minutes.
var untilItPages = 6 * fifthTiming.lease

type incident struct {
	// quick ones are part of "make test".
	quick bool
	// timing is fifthTiming, and replicas 3, unless they are set. The first is the scene's victim.
	timing   timing
	replicas int
	cluster  rig.Options
	args     []string
	// prepare runs before the replicas start, and returns how many Widgets it has made.
	prepare func(*rig.Cluster) int
	// cause ends the fault too, if that does not pass by itself.
	cause func(*scene)
	want  testimony
}

func (i incident) run(t *testing.T) {
	c, timing := rig.Start(t, i.cluster), cmp.Or(i.timing, fifthTiming)
	c.SetTiming(timing.lease, timing.deadline, timing.period)
	c.ServeMetrics()
	replicas, others := cmp.Or(i.replicas, 3), 0
	s := &scene{Cluster: c, keys: c.Populate(rig.Tenants(max(6*replicas, 10)), 1, rig.Busy), proxy: c.Proxy()}
	if i.prepare != nil {
		others = i.prepare(c)
	}
	s.startReplicas(replicas, append([]string{"--passive"}, i.args...)...)
	c.WaitLevel(len(s.keys)+others, c.Replicas...)
	c.WaitQuiet()
	s.holders = c.WaitExact(c.Replicas...)

	w := startWitness(t, c, timing, s.keys)
	rig.Sleep(t, 2*lookInterval)
	i.cause(s)
	c.WaitResumed(s.keys, time.Now().Add(time.Second), c.Replicas...)
	p := newPlugin(t, c)
	rig.Eventually(t, "--check passes", func() error {
		_, _, err := p.run("status", inSystem, "--check")
		return err
	})
	rig.Sleep(t, timing.period+5*lookInterval)
	w.stop()
	// The last looks are judged by what comes after them.
	rig.Sleep(t, 3*lookInterval)
	w.conclude(i.want)
}

func TestOnCall(t *testing.T) {
	t.Parallel()
	for _, name := range sortedKeys(incidents) {
		if i := incidents[name]; i.quick || *everyIncident {
			t.Run(strings.TrimSuffix(name, " |"), func(t *testing.T) {
				t.Parallel()
				i.run(t)
			})
		}
	}
}

func TestEveryFaultInTheManualHasAnIncident(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "failures.md"))
	rig.Check(t, err)
	rows := regexp.MustCompile(`(?m)^\| (.*)$`).FindAllStringSubmatch(string(text), -1)
	for _, row := range rows {
		if !strings.HasPrefix(row[1], "Fault |") && !slices.ContainsFunc(sortedKeys(incidents), func(name string) bool { return strings.HasPrefix(row[1], name) }) {
			t.Errorf("no incident for: %.60s", row[1])
		}
	}
	if len(rows) < len(incidents) {
		t.Errorf("found only %d rows", len(rows))
	}
}
