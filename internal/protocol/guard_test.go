// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A stock replica that reads the record which it read last takes the guard for unrenewed, whatever came in between.
func TestGuardNeverRepeatsARecordAmongClocksThatDisagree(t *testing.T) {
	cfg := &Config{Component: "app", Timing: Timing{LeaseDuration: time.Minute}}
	offsets := []time.Duration{0, -10 * time.Second, 20 * time.Second}
	rng := rand.New(rand.NewPCG(1, 2))
	g := &guard{name: "app.queue.00-of-01"}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	written := map[string]bool{}
	for range 1000 {
		now = now.Add(time.Duration(rng.Int64N(int64(10 * time.Second))))
		g.lease = g.held(cfg, now.Add(offsets[rng.IntN(len(offsets))]), false)
		record, err := json.Marshal(resourcelock.LeaseSpecToLeaderElectionRecord(&g.lease.Spec))
		if err != nil {
			t.Fatal(err)
		}
		if written[string(record)] {
			t.Fatalf("written twice: %s", record)
		}
		written[string(record)] = true
	}
}
