// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package coordinator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/knshard/knshard/internal/pure/table"
)

// maxOrdinals is knative's limit on buckets. A pod with a higher ordinal competes for Leases.
const maxOrdinals = 10

// splitOrdinal reads a StatefulSet pod's name as knative does.
func splitOrdinal(pod string) (set string, ordinal int, ok bool) {
	i := strings.LastIndex(pod, "-")
	ordinal, err := strconv.Atoi(pod[i+1:])
	return pod[:max(i, 0)], ordinal, i >= 0 && err == nil
}

// ordinals waits out stock knative's other election, in which each pod of a
// StatefulSet reconciles the keys of its ordinal and holds no Lease. No guard
// keeps such a pod out, and nothing shows that it runs. But a StatefulSet never
// has two pods of one name, so a live bucket shows that its ordinal's has ended.
//
// The guards are taken only after this wait. So they record for later processes
// that every ordinal has been replaced, and those need not wait for pods that
// were scaled away.
type ordinals struct {
	*loop
	membership *membership
	// cleared is set, for good, once no stock pod can be left.
	cleared bool
	// called is when the peers were asked to show that they are alive.
	called time.Time
	// announced are the pods that it has said it waits for. They go into the report.
	announced []string
}

func newOrdinals(l *loop, m *membership) *ordinals {
	_, _, elected := splitOrdinal(l.Ordinal)
	return &ordinals{loop: l, membership: m, cleared: !elected}
}

// wait reports whether a stock pod may still be running. shardedBefore says
// whether the guards show that sharded replicas were the last to hold them.
func (o *ordinals) wait(v *view, shardedBefore bool) bool {
	if o.cleared {
		return false
	}
	missing := o.missing(v, shardedBefore)
	if o.cleared = len(missing) == 0; o.cleared {
		if o.announced != nil {
			o.Log.Info("No pod of the StatefulSet is under ordinal election any more")
		}
		o.announced = nil
		return false
	}
	if o.called.IsZero() {
		o.called = o.Clock.Now()
		o.membership.rollCall.begin()
	}
	if !slices.Equal(o.announced, missing) && o.reached(o.called.Add(o.membership.rollCall.answerTime())) {
		o.announced = missing
		o.Log.Warn("Admitting nothing until these pods are sharded too, because under ordinal election a stock pod holds no Lease. "+
			"Finish the rollout; if they are not meant to exist, scale up to them once, or remove STATEFUL_CONTROLLER_ORDINAL",
			"pods", missing, "buckets", o.Buckets)
	}
	return true
}

// missing returns the pods that may be stock's.
func (o *ordinals) missing(v *view, shardedBefore bool) (pods []string) {
	set, highest, _ := splitOrdinal(o.Ordinal)
	replaced := []int{highest}
	for _, b := range v.buckets {
		seen := o.membership.peers.of(b)
		if seen.report == nil || o.membership.program.stranger(b) {
			continue
		}
		// A bucket that has not been seen to renew may be from before a rollback.
		held := o.membership.peers.fresh(b) && table.Holder(seen.lease) != ""
		live, samePod := held && seen.renewed, o.PodUID != "" && seen.report.PodUID == o.PodUID
		if (live || samePod) && !seen.report.Waiting && !seen.report.Joining {
			return nil
		}
		if peerSet, ordinal, ok := splitOrdinal(seen.report.Ordinal); held && ok && peerSet == set {
			if highest = max(highest, ordinal); live {
				replaced = append(replaced, ordinal)
			}
		}
	}
	// A rolling update goes from the highest ordinal down, and a start from nothing goes up
	// from 0. So the pods below a sharded one are never taken on trust, whatever the guards say.
	count := min(highest, maxOrdinals)
	if !shardedBefore {
		count = max(count, o.Buckets)
	}
	for ordinal := range count {
		if !slices.Contains(replaced, ordinal) {
			pods = append(pods, fmt.Sprint(set, "-", ordinal))
		}
	}
	return pods
}
