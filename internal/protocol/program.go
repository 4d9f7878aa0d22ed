// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// program is the digests of this replica's controllers. It tells replicas of another program, which was given the same
// component name by mistake, from those of another release. Two programs that shared a table would each reconcile only
// part of their keys. Releases add and drop controllers, so only replicas with none in common are taken for strangers.
type program struct {
	controllers, undivided []string
}

func newProgram(cfg *Config) program {
	return program{digests(cfg.Controllers), digests(cfg.Undivided)}
}

func digests(names []string) []string {
	all := sets.New[string]()
	for _, name := range names {
		all.Insert(fmt.Sprintf("%08x", uint32(hashrange.Hash(name))))
	}
	return sets.List(all)
}

func (p program) stranger(b *bucket) bool {
	return p.clashes(b) || b.report != nil && len(b.report.Controllers) > 0 && len(p.controllers) > 0 &&
		!slices.ContainsFunc(b.report.Controllers, func(digest string) bool { return slices.Contains(p.controllers, digest) })
}

// clashes reports whether one side would reconcile all keys of a controller that the other may divide.
func (p program) clashes(b *bucket) bool {
	if b.report == nil {
		return false
	}
	other := program{b.report.Controllers, b.report.Undivided}
	return p.mayDivideOneOf(other) || other.mayDivideOneOf(p)
}

// mayDivideOneOf takes a controller that the other adds late for one that p may add late too.
func (p program) mayDivideOneOf(other program) bool {
	return slices.ContainsFunc(other.undivided, func(digest string) bool {
		return !slices.Contains(p.undivided, digest) && (slices.Contains(p.controllers, digest) || !slices.Contains(other.controllers, digest))
	})
}

// rival returns the oldest bucket, if that is a stranger's. The component is then
// its program's, and this replica does not join unless the bucket expires.
func (m *Machine) rival() *bucket {
	oldest := m.view.oldest(func(b *bucket) bool {
		return b.held() && b.report != nil && (!b.report.Leaving || m.program.clashes(b)) && !m.reached(m.peers.seen[b.UID].changedAt.Add(m.leaseOf(b)))
	})
	if oldest == nil || !m.program.stranger(oldest) {
		return nil
	}
	return oldest
}

// checkProgram fails once a rival has shown that it is alive.
func (m *Machine) checkProgram() error {
	b := m.rival()
	if b == nil || !m.peers.seen[b.UID].renewed {
		return nil
	}
	if m.program.clashes(b) {
		return fmt.Errorf("pod %q differs from this one in which controllers run on the leader alone, so a key could have two owners. Here those are %q: "+
			"stop the old replicas before this release starts", table.Holder(b.Lease), m.cfg.Undivided)
	}
	return fmt.Errorf("pod %q runs as the component %q too, and has no controller in common with this one, which has %q: "+
		"give each program a component name of its own, or, if this release replaces every controller, stop the old replicas first",
		table.Holder(b.Lease), m.cfg.Component, m.cfg.Controllers)
}

// warnOfOtherControllers logs once for each peer that has only some controllers in common.
func (m *Machine) warnOfOtherControllers() {
	for _, b := range m.view.buckets {
		seen := m.peers.seen[b.UID]
		if seen.differs || !b.held() || b.report == nil || len(b.report.Controllers) == 0 || slices.Equal(b.report.Controllers, m.program.controllers) || m.program.stranger(b) {
			continue
		}
		seen.differs = true
		m.cfg.Log.Warn("A replica runs other controllers than this one, and a controller's keys wait while their row is with a replica that lacks it. "+
			"That ends with a rollout; two programs need a component name each", "pod", table.Holder(b.Lease))
	}
}
