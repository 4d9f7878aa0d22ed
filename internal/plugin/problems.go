// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/knshard/knshard/internal/pure/gaps"
)

// This file decides what needs a person, which is what "status --check" fails for.

// overdue reports whether a wait that should pass by itself has not. Five lease
// durations are enough on a bad server, and by default are the alerts' five minutes.
func (s *snapshot) overdue(g gap) bool {
	return !g.since.IsZero() && s.taken.Sub(g.since) > max(5*s.leaseDuration(), time.Minute)
}

func (s *snapshot) findProblems() {
	add := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(s.Problems, text) {
			s.Problems = append(s.Problems, text)
		}
	}
	if !s.Stock && !s.anyLive() {
		add("No replica is running, or none can renew its Lease. Check the pods in namespace %s.", s.Namespace)
	}
	for _, r := range s.Replicas {
		if !r.live() {
			continue
		}
		if len(r.Stale) > 0 {
			add("%s cannot catch up with %s. Its log says why.", r.Pod, strings.Join(r.Stale, ", "))
		}
		for _, object := range r.Undecodable {
			add("%s cannot decode or transform %s. Mend or delete that object.", r.Pod, object)
		}
		if report := r.lease.Report; report == nil {
			add("The report of %s cannot be read. Use a kubectl-shard that is as new as the controller.", r.Pod)
		} else if report.BackingOff {
			add("%s could not read its share, and takes no keys for a while. Its log says why.", r.Pod)
		}
	}
	for _, g := range s.Unowned {
		switch {
		case g.Cause == gaps.CannotRead:
			add("%s cannot sync its share. Its log says more.", g.Pod)
		case g.Cause == gaps.Guards:
			add("%s cannot renew the Leases that keep stock replicas out. Its log says why.", g.Pod)
		case !s.overdue(g):
		case g.Cause == gaps.Ordinals:
			add("The rollout has stalled. Finish it, or if those pods are not meant to exist, scale up to them once.")
		default:
			add("Keys have waited for over %s, which is longer than they should. The replicas' logs say why.", duration.HumanDuration(5*s.leaseDuration()))
		}
	}
	if short := s.Shortage; short.Replicas > 0 {
		add("About %s of objects fit in no replica's memory. Replicas to add: %d. A higher memory limit would also do.", size(short.Bytes-short.Oversize), short.Replicas)
	}
	if short := s.Shortage; short.Oversize > 0 {
		add("About %s of objects cannot be divided, and are too much for one replica. Raise the memory limit.", size(short.Oversize))
	}
}
