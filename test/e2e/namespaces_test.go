// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// waitBesideObjects waits until the key of each Namespace is at work where its objects are.
func waitBesideObjects(c *rig.Cluster, namespaces []string) {
	c.T.Helper()
	rig.Eventually(c.T, "each Namespace is reconciled beside its objects", func() error {
		holders, runs := c.WaitExact(c.Live()...), rig.Runs(c.Replicas...)
		for _, namespace := range namespaces {
			visits := runs["namespaces/"+namespace]
			if len(visits) == 0 || visits[len(visits)-1].Replica != holders[namespace+"/w0"] {
				return fmt.Errorf("%s is not", namespace)
			}
		}
		return nil
	})
}

// wantOneVisitor fails if two replicas have taken turns at a Namespace. Each owner visits its keys twice a second.
func wantOneVisitor(t *testing.T, c *rig.Cluster, namespaces []string) {
	t.Helper()
	runs := rig.Runs(c.Replicas...)
	for _, namespace := range namespaces {
		visits := runs["namespaces/"+namespace]
		for i := 3; i < len(visits); i++ {
			a, b := visits[i-3], visits[i-2]
			if a.Replica != b.Replica && visits[i-1].Replica == a.Replica && visits[i].Replica == b.Replica && visits[i].Start.Sub(a.Start) < rig.LeaseDuration/2 {
				t.Fatalf("two owners: %s and %s take turns at %s", a.Replica.Name, b.Replica.Name, namespace)
			}
		}
	}
}

// The sample's controller of Namespaces lists the Secrets in each, so a replica would borrow for a key that is not beside them.
func TestNamespacesAreDividedInARollFromTheRelease(t *testing.T) {
	t.Parallel()
	needRelease(t)
	released := rig.BuildSample(t, rig.Release)
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	namespaces := scattered(24)
	c.Populate(namespaces, 1, samplev1.WidgetSpec{})
	var visited []string
	for _, namespace := range namespaces {
		visited = append(visited, "namespaces/"+namespace)
	}
	args := []string{"--leases", "--passive", "--built-in"}
	for i := range 3 {
		c.ReplicaOf(released, fmt.Sprint("old-", i), args...)
	}
	c.WaitLevel(len(namespaces), c.Live()...)
	defer wantOneVisitor(t, c, namespaces)

	for i, old := range c.Live() {
		c.WaitJoined(c.Replica(fmt.Sprint("new-", i), args...))
		c.WaitLevel(len(namespaces), c.Live()...)
		c.WaitResumed(visited, time.Now().Add(2*time.Second), c.Live()...)
		old.Stop()
	}
	waitBesideObjects(c, namespaces)

	// A replica of the release would take every Namespace for a cluster-scoped key.
	late := c.ReplicaOf(released, "late", args...)
	if late.Wait() == 0 || !strings.Contains(late.Log(), "unknown format version 3") {
		t.Errorf("a replica of the release has not stopped at the table")
	}

	// This one has never had the keys of others.
	strict := c.Replica("strict", append(args, "--strict-reads")...)
	c.WaitLevel(len(namespaces), c.Live()...)
	waitBesideObjects(c, namespaces)
	c.WaitResumed(visited, time.Now().Add(time.Second), c.Live()...)
	if !strict.Running() {
		t.Error("a replica has read outside its share")
	}
}
