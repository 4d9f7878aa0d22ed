// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// This file prints a snapshot for people.

func (s *snapshot) names() (names []string) {
	for _, r := range s.Replicas {
		names = append(names, r.Bucket)
	}
	return names
}

func (s *snapshot) print(w io.Writer, wide bool) {
	fmt.Fprintf(w, "%s/%s: %d objects, sharded by %s, epoch %d\n\n", s.Namespace, s.Component, s.total().Objects, s.Key, s.Epoch)
	s.table(wide).print(w)
	fmt.Fprintln(w)
	if d := s.Wanted; d.Replicas > 0 {
		fmt.Fprintf(w, "Replicas wanted: %d (%d for the memory, %d for the work).\n", d.Replicas, d.Memory, d.Work)
	}
	s.printWhole(w)
	s.printBorrowed(w)
	s.printBehind(w)
	s.printGaps(w, "Unowned", s.Unowned, wide)
	s.printGaps(w, "Moving", s.Moving, wide)
	s.printGaps(w, "Undecodable", s.HeldBack, wide)
	switch {
	case s.Stock:
		fmt.Fprintf(w, "Stock replicas have every key%s.", inBrackets(s.StockPods))
		if s.anyStaying() {
			fmt.Fprintf(w, " The sharded ones take over %s after the last of them has stopped.", duration.HumanDuration(s.leaseDuration()))
		}
		fmt.Fprintln(w)
	case len(s.gaps()) == 0:
		fmt.Fprintln(w, "Every row is owned, and none is moving.")
		s.printTooBig(w)
	case s.Key == hashrange.Namespace && !s.named:
		fmt.Fprintln(w, `The namespaces could not be listed, so ranges of their hashes are shown. "kubectl shard which NAMESPACE" says whether one waits.`)
	}
	for _, problem := range s.Problems {
		fmt.Fprintln(w, "Needs attention:", problem)
	}
}

func inBrackets(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (" + strings.Join(names, ", ") + ")"
}

func (s *snapshot) total() (total table.Load) {
	for _, r := range s.Replicas {
		total = total.Plus(table.Load{Objects: r.Objects, Bytes: r.Bytes})
	}
	return total
}

func (s *snapshot) table(wide bool) grid {
	g := grid{{"BUCKET", "POD", "LOAD", "OBJECTS", "ROWS", "RENEWED", "STATE", "FILTERING", "BYTES", "WORK", "ROOM", "CACHES", "BACKLOG", "WAIT", "VERSION"}}
	if wide {
		g[0] = append(g[0], "LARGEST NAMESPACE", "RANGES")
	}
	total := s.total()
	for _, r := range s.Replicas {
		var renewed, largest string
		if !r.Renewed.IsZero() {
			renewed = duration.HumanDuration(max(r.lease.Silence, 0)) + " ago"
		}
		if r.LargestNamespace != "" {
			largest = fmt.Sprintf("%s (%d)", r.LargestNamespace, r.Largest)
		}
		// The bars are in the unit that the replicas level.
		load := bar(r.Bytes, total.Bytes)
		cells := append([]string{r.Bucket, r.Pod, load, strconv.Itoa(r.Objects), strconv.Itoa(len(r.Rows)), renewed, r.State, r.FilteringMode}, r.figures()...)
		if wide {
			cells = append(cells, largest, strings.Join(r.Rows, " "))
		}
		g = append(g, cells)
	}
	return g
}

// figures returns the cells from BYTES to VERSION.
func (r *replica) figures() []string {
	report := r.lease.Report
	if r.Pod == "" || report == nil {
		return make([]string, 7)
	}
	room, caches := "no limit", "healthy"
	if r.Room != nil {
		room = size(*r.Room)
	}
	switch {
	case !r.live():
		caches = "unknown"
	case len(r.Stale) > 0:
		caches = "stale"
	case slices.ContainsFunc(report.Paused, func(p table.Pause) bool { return gaps.Cause(p.Cause) == gaps.CannotRead }):
		caches = "failing"
	case len(r.Undecodable) > 0:
		caches = "incomplete"
	}
	var backlog, wait string
	if r.live() && r.Version != "" {
		backlog = strconv.Itoa(r.Backlog)
		wait = duration.HumanDuration(report.Backlog.Wait.Duration())
	}
	return []string{size(r.Bytes), fmt.Sprintf("%.2f", r.Work), room, caches, backlog, wait, r.Version}
}

// behind reports whether the replica's keys wait for longer than anyone would take for none.
func (r *replica) behind() bool {
	const noticeable = 5 * time.Second
	return r.live() && r.Wait >= noticeable.Seconds()
}

func (s *snapshot) printBehind(w io.Writer) {
	for _, r := range s.Replicas {
		if r.behind() {
			fmt.Fprintf(w, "Behind: %s has %d keys queued, and the oldest has waited for %s.\n", r.Pod, r.Backlog, duration.HumanDuration(r.lease.Report.Backlog.Wait.Duration()))
		}
	}
}

// printWhole names the pods only if they differ, as in a rollout.
func (s *snapshot) printWhole(w io.Writer) {
	pods := map[string][]string{}
	for _, r := range s.Replicas {
		if r.live() && r.lease.Report != nil {
			whole := cmp.Or(strings.Join(r.Whole, ", "), "nothing")
			pods[whole] = append(pods[whole], r.Pod)
		}
	}
	for _, whole := range slices.Sorted(maps.Keys(pods)) {
		if len(pods) == 1 {
			pods[whole] = nil
		}
		fmt.Fprintf(w, "Kept whole%s: %s.\n", inBrackets(pods[whole]), whole)
	}
}

func (s *snapshot) printBorrowed(w io.Writer) {
	for _, r := range s.Replicas {
		var parts []string
		for _, b := range r.Borrowed {
			amount := strconv.Itoa(b.Objects)
			if b.Whole {
				amount = "all"
			}
			parts = append(parts, fmt.Sprintf("%s of %s (%s)", amount, b.Resource, size(b.Bytes)))
		}
		if r.live() && len(parts) > 0 {
			fmt.Fprintf(w, "Borrowed by %s: %s.\n", r.Pod, strings.Join(parts, ", "))
		}
	}
}

// printGaps prints one line for the gaps that have the same reason.
func (s *snapshot) printGaps(w io.Writer, title string, all []gap, wide bool) {
	for len(all) > 0 {
		first := all[0]
		same := func(g gap) bool { return g.Reason == first.Reason }
		group := slices.DeleteFunc(slices.Clone(all), func(g gap) bool { return !same(g) })
		fmt.Fprintf(w, "%s: %s: %s.%s\n", title, s.subject(group, wide), first.Reason, s.outlook(first))
		all = slices.DeleteFunc(slices.Clone(all), same)
	}
}

// printTooBig says where another replica is of no use, because a single namespace would be most of a share.
func (s *snapshot) printTooBig(w io.Writer) {
	members := []balance.Member{{}}
	for _, r := range s.Replicas {
		if r.State == stateActive {
			members = append(members, balance.Member{Load: table.Load{Objects: r.Objects}})
		}
	}
	for _, r := range s.Replicas {
		if r.LargestNamespace != "" && r.Largest >= balance.Noteworthy && balance.TooBig(table.Load{Objects: r.Largest}, members) {
			fmt.Fprintf(w, "Namespace %s has %d objects: more replicas cannot bring %s below that.\n", r.LargestNamespace, r.Largest, r.Pod)
		}
	}
}
