// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/knshard/knshard/internal/pure/table"
)

// maxOrdinals is stock's limit on buckets. A pod with a higher ordinal competes for Leases.
const maxOrdinals = 10

// splitOrdinal reads a StatefulSet pod's name as stock does.
func splitOrdinal(pod string) (set string, ordinal int, ok bool) {
	i := strings.LastIndex(pod, "-")
	ordinal, err := strconv.Atoi(pod[i+1:])
	return pod[:max(i, 0)], ordinal, i >= 0 && err == nil
}

// awaitOrdinals reports whether a stock pod may still be running under the election in which each
// pod of a StatefulSet reconciles the keys of its ordinal, and holds no Lease. No guard
// keeps such a pod out, and nothing shows that it runs. But a StatefulSet never
// has two pods of one name, so a live bucket shows that its ordinal's has ended.
//
// The guards are taken only after this wait. So they record for later processes
// that every ordinal has been replaced, and those need not wait for pods that
// were scaled away.
func (m *Machine) awaitOrdinals() bool {
	gs := &m.guards
	if !gs.ordinals {
		return false
	}
	missing := m.missingPods()
	// By then every live peer has been seen to renew.
	me := m.view.bucket(m.identity.uid())
	sure := m.passed(m.peers.seen[me.UID].first + m.cfg.Timing.period() + m.answerTime(me))
	switch {
	case len(missing) == 0 && gs.awaited != nil:
		m.cfg.Log.Info("No pod of the StatefulSet is under ordinal election any more")
		gs.awaited = nil
	case sure && !slices.Equal(gs.awaited, missing):
		m.cfg.Log.Warn("Admitting nothing until these pods are sharded too, because under ordinal election a stock pod holds no Lease. "+
			"Finish the rollout; if they are not meant to exist, scale up to them once, or remove "+m.cfg.Ordinals.Setting,
			"pods", missing, "buckets", m.cfg.Ordinals.Elected)
		gs.awaited = missing
	}
	gs.ordinals = len(missing) > 0
	return gs.ordinals
}

// missingPods returns those that may be stock's.
func (m *Machine) missingPods() (pods []string) {
	set, highest, _ := splitOrdinal(m.cfg.Ordinals.Pod)
	replaced := []int{highest}
	for _, b := range m.view.buckets {
		seen := m.peers.seen[b.UID]
		if seen.report == nil || m.program.stranger(b) {
			continue
		}
		// A bucket that has not been seen to renew may be from before a rollback.
		held := m.fresh(b) && table.Holder(seen.lease) != ""
		live, samePod := held && seen.renewed, m.cfg.PodUID != "" && seen.report.PodUID == m.cfg.PodUID
		if (live || samePod) && !seen.report.Waiting && !seen.report.Joining {
			return nil
		}
		if peerSet, ordinal, ok := splitOrdinal(seen.report.Ordinal); held && ok && peerSet == set {
			highest = max(highest, ordinal)
			if live {
				replaced = append(replaced, ordinal)
			}
		}
	}
	// A rolling update goes from the highest ordinal down, and a start from nothing goes up
	// from 0. So the pods below a sharded one are never taken on trust, whatever the guards say.
	count := min(highest, maxOrdinals)
	shardedBefore := slices.ContainsFunc(m.guards.all, func(g *guard) bool { return m.guards.ours(g) || drainedAndReleased(g.lease) })
	if !shardedBefore {
		count = max(count, m.cfg.Ordinals.Elected)
	}
	for ordinal := range count {
		if !slices.Contains(replaced, ordinal) {
			pods = append(pods, fmt.Sprint(set, "-", ordinal))
		}
	}
	return pods
}
