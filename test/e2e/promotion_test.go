// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/journal"
)

// waitPromoted waits until the keys that r was promoted for, and not demoted since, are these.
func waitPromoted(t *testing.T, r *rig.Replica, keys ...string) {
	t.Helper()
	want := map[string]bool{}
	for _, key := range keys {
		want[key] = true
	}
	rig.Eventually(t, r.Name+" is promoted for just its keys", func() error {
		got := map[string]bool{}
		for _, e := range r.Journal() {
			switch e.Event {
			case journal.Promoted:
				got[e.Key] = true
			case journal.Demoted:
				delete(got, e.Key)
			default:
			}
		}
		return equal(cmp.Diff(want, got), "")
	})
}

// It is alone, so nobody fences it, and its rows stay in the table.
func TestReplicaThatIsCutOffIsDemotedUntilItIsBack(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 1)
	waitPromoted(t, s.victim, s.keys...)
	s.proxy.Set(rig.Partition)
	waitPromoted(t, s.victim)
	s.proxy.Set(nil)
	waitPromoted(t, s.victim, s.keys...)
}

func TestDemoteHasTheLostKeysUnderTheUIDKey(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	s := &scene{Cluster: c, keys: c.Populate([]string{"one"}, 300, samplev1.WidgetSpec{})}
	a := c.Leased("a", "--by-uid", "--passive")
	waitPromoted(t, a, s.keys...)
	b := c.Leased("b", "--by-uid", "--passive")
	c.WaitLevel(len(s.keys), a, b)
	c.WaitQuiet()
	s.holders = c.WaitExact(a, b)
	waitPromoted(t, a, s.keysOf(a)...)

	// Here the rows go with no drain, and are evicted at once.
	b.Freeze()
	c.DeleteLeases()
	waitPromoted(t, a)
}
