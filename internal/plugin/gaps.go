// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file puts gaps into words: whose keys wait, and why.

// gap is a range whose keys are not being reconciled.
type gap struct {
	Range  string     `json:"range"`
	Reason string     `json:"reason"`
	Cause  gaps.Cause `json:"cause"`
	Pod    string     `json:"pod,omitempty"`
	// Namespaces are those in the range, under the namespace key, if the user may list them.
	Namespaces []string `json:"namespaces,omitempty"`
	// ClusterScoped is set if the range has the keys with no namespace, under that key.
	ClusterScoped bool `json:"clusterScoped,omitempty"`
	// Until is when the wait is due to end, if the Leases tell.
	Until metav1.Time `json:"until,omitzero"`

	hashes hashrange.Range
	// since is when the wait began, as far as the replicas that now run are concerned. It may be zero.
	since time.Time
}

func (s *snapshot) gaps() []gap {
	return slices.Concat(s.Unowned, s.Moving, s.HeldBack)
}

func (s *snapshot) findGaps() {
	for _, found := range s.state.Gaps() {
		g := gap{Range: found.Range.String(), Reason: reason(found), Cause: gaps.Cause(printable(string(found.Cause))), hashes: found.Range}
		g.ClusterScoped = s.Key == hashrange.Namespace && found.Range.Has(s.Key.HashKey("", ""))
		if found.Owner != nil {
			g.Pod = printable(table.Holder(found.Owner.Lease))
		}
		g.since, g.Until.Time = s.schedule(found)
		switch {
		case found.Cause.Unowned():
			s.Unowned = append(s.Unowned, g)
		case found.Cause.Moving():
			s.Moving = append(s.Moving, g)
		default:
			s.HeldBack = append(s.HeldBack, g)
		}
	}
}

// reasons have the pod's name in place of POD.
var reasons = map[gaps.Cause]string{
	gaps.Unassigned:    "not assigned yet",
	gaps.TableLost:     "the table was lost, and replicas may still have been at work under the old one",
	gaps.BucketDeleted: "its owner's Lease was deleted",
	gaps.BucketEnded:   "its owner has exited or was fenced",
	gaps.NotRenewing:   "POD has stopped renewing",
	gaps.Stale:         "POD cannot catch up with ",
	gaps.AfterStock:    "stock replicas have stopped, and their last reconciles may still be running",
	gaps.Ordinals:      "stock pods reconcile only the keys of their own ordinals, and POD waits until these pods are sharded too: ",
	gaps.NoRoom:        "POD has no memory left for it",
	gaps.Joining:       "POD has not finished joining",
	gaps.Reading:       "POD is reading it",
	gaps.Draining:      "POD is draining it",
	gaps.CannotRead:    "POD cannot sync it",
	gaps.Withheld:      "the table was restored or edited, so POD waits for one lease duration",
	gaps.Guards:        "POD cannot renew the Leases that keep stock replicas out",
	gaps.Undecodable:   "POD cannot decode or transform an object there",
}

func reason(g gaps.Gap) string {
	text := cmp.Or(reasons[g.Cause], "POD gives the cause "+string(g.Cause))
	if g.Owner != nil {
		text = strings.Replace(text, "POD", table.Holder(g.Owner.Lease), 1)
	}
	switch g.Cause {
	case gaps.Stale:
		text += strings.Join(g.Owner.Report.Stale, ", ")
	case gaps.CannotRead:
		for _, p := range g.Owner.Report.Paused {
			if p.Detail != "" {
				text += ": " + p.Detail
			}
		}
	case gaps.Ordinals:
		text += strings.Join(g.Owner.Report.WaitingFor, ", ")
	}
	return printable(text)
}

// nameNamespaces finds the namespaces in the snapshots' gaps. A user who may not list them is shown ranges.
func (a *app) nameNamespaces(ctx context.Context, all []*snapshot) {
	all = slices.DeleteFunc(slices.Clone(all), func(s *snapshot) bool { return s.Key != hashrange.Namespace || len(s.gaps()) == 0 })
	if len(all) == 0 {
		return
	}
	if names, err := a.namespaces(ctx); err == nil {
		for _, s := range all {
			s.name(names)
		}
	}
}

func (s *snapshot) name(namespaces []string) {
	s.named = true
	for _, list := range [][]gap{s.Unowned, s.Moving, s.HeldBack} {
		for i := range list {
			for _, name := range namespaces {
				if g := &list[i]; g.hashes.Has(hashrange.Hash(name)) {
					g.Namespaces = append(g.Namespaces, printable(name))
				}
			}
		}
	}
}

// fewNames is how many namespaces a line has, unless it is wide.
const fewNames = 8

// subject says whose keys are in some gaps.
func (s *snapshot) subject(all []gap, wide bool) string {
	var names, ranges []string
	var part float64
	for _, g := range all {
		names = append(names, g.Namespaces...)
		ranges = append(ranges, g.Range)
		part += (float64(g.hashes.Last-g.hashes.First) + 1) / math.MaxUint64
	}
	switch {
	case part > 1-1e-15:
		return "every key"
	case s.Key != hashrange.Namespace && part < 0.01:
		return "under 1% of the keys"
	case s.Key != hashrange.Namespace:
		// Those hashes are spread evenly, and across all namespaces.
		return fmt.Sprintf("about %.0f%% of the keys", 100*part)
	case !s.named:
		return strings.Join(ranges, " ")
	}
	slices.Sort(names)
	if more := len(names) - fewNames; more > 1 && !wide {
		names = append(names[:fewNames], fmt.Sprintf("%d more namespaces", more))
	}
	if slices.ContainsFunc(all, func(g gap) bool { return g.ClusterScoped }) {
		names = append(names, "cluster-scoped objects")
	}
	return cmp.Or(strings.Join(names, ", "), "a range with no namespace in it")
}
