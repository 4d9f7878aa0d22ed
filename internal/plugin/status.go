// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:               "status [COMPONENT]",
		Short:             "Show each replica's share, and anything that is unowned or moving",
		Example:           "  kubectl shard status -n tekton-pipelines --watch",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeComponents,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				a.component = args[0]
			}
			s, err := a.snapshot(cmd.Context())
			if err != nil {
				return err
			}
			if err := a.print(s); err != nil || !watch {
				return err
			}
			return a.follow(cmd.Context(), s)
		},
	}
	a.addComponentFlag(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Print the status again whenever it changes")
	return cmd
}

// follow polls, because a replica that dies causes no event.
func (a *app) follow(ctx context.Context, first *snapshot) error {
	a.component = first.Component
	for last := first.digest(); ; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		s, err := a.snapshot(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil && err.Error() != last:
			last = err.Error()
			a.report(err)
		case err == nil && s.digest() != last:
			last = s.digest()
			fmt.Fprint(a.Out, map[format]string{"": "\n", "wide": "\n", "yaml": "---\n"}[a.output])
			if err := a.print(s); err != nil {
				return err
			}
		}
	}
}

// digest is the same for snapshots that differ only by renewals.
func (s *snapshot) digest() string {
	text := fmt.Sprint(s.Epoch, s.Unowned, s.Moving, s.Shortage.Replicas)
	for _, r := range s.Replicas {
		text += fmt.Sprintln(r.Bucket, r.State, r.Objects, r.Filtering, r.FilteringMode, r.Undecodable)
	}
	return text
}

func (s *snapshot) names() (names []string) {
	for _, r := range s.Replicas {
		names = append(names, r.Bucket)
	}
	return names
}

func (s *snapshot) print(w io.Writer, wide bool) {
	var total int
	var bytes int64
	var members []balance.Member
	for _, r := range s.Replicas {
		if total, bytes = total+r.Objects, bytes+r.Bytes; r.State == stateActive {
			members = append(members, balance.Member{Load: table.Load{Objects: r.Objects}})
		}
	}
	// The bars are in the unit that the replicas level. The first release reports no bytes.
	load := func(r replica) string { return bar(int(r.Bytes>>10), int(bytes>>10)) }
	if bytes == 0 || slices.ContainsFunc(s.Replicas, func(r replica) bool { return r.Objects > 0 && r.Bytes == 0 }) {
		load = func(r replica) string { return bar(r.Objects, total) }
	}
	fmt.Fprintf(w, "%s/%s: %d objects, sharded by %s, epoch %d\n\n", s.Namespace, s.Component, total, s.Key, s.Epoch)

	header := []string{"BUCKET", "POD", "LOAD", "OBJECTS", "ROWS", "RENEWED", "STATE", "FILTERING"}
	if wide {
		header = append(header, "LARGEST NAMESPACE", "RANGES")
	}
	row(w, header...)
	for _, r := range s.Replicas {
		var renewed, largest string
		if !r.Renewed.IsZero() {
			renewed = duration.HumanDuration(max(s.taken.Sub(r.Renewed.Time), 0)) + " ago"
		}
		if r.LargestNamespace != "" {
			largest = fmt.Sprintf("%s (%d)", r.LargestNamespace, r.Largest)
		}
		cells := []string{r.Bucket, r.Pod, load(r), strconv.Itoa(r.Objects), strconv.Itoa(len(r.Rows)), renewed, r.State, r.FilteringMode}
		if wide {
			cells = append(cells, largest, strings.Join(r.Rows, " "))
		}
		row(w, cells...)
	}

	fmt.Fprintln(w)
	shared := string(s.Key)
	if s.Key == hashrange.Owner {
		shared = "name or its owner's"
	}
	for _, r := range s.Replicas {
		for _, object := range r.Undecodable {
			fmt.Fprintf(w, "Undecodable: %s: %s holds back the keys that share its %s, until it is mended or deleted\n", object, r.Pod, shared)
		}
	}
	for _, g := range s.Unowned {
		fmt.Fprintf(w, "Unowned: %s: %s\n", g.Range, g.Reason)
	}
	for _, g := range s.Moving {
		fmt.Fprintf(w, "Moving: %s: %s\n", g.Range, g.Reason)
	}
	if short := s.Shortage; short.Replicas > 0 {
		fmt.Fprintf(w, "About %d MB of objects fit in no replica's memory. Replicas to add: %d. A higher memory limit would also do.\n", megabytes(short.Bytes-short.Oversize), short.Replicas)
	}
	if short := s.Shortage; short.Oversize > 0 {
		fmt.Fprintf(w, "About %d MB of objects cannot be divided, and are too much for one replica: raise the memory limit.\n", megabytes(short.Oversize))
	}
	if len(s.Unowned)+len(s.Moving) > 0 {
		return
	}
	fmt.Fprintln(w, "Every row is owned, and none is moving.")
	// Another replica is of no use if a single namespace would be most of a share.
	for _, r := range s.Replicas {
		if r.LargestNamespace != "" && balance.TooBig(table.Load{Objects: r.Largest}, append(members, balance.Member{})) {
			fmt.Fprintf(w, "Namespace %s has %d objects: more replicas cannot bring %s below that.\n", r.LargestNamespace, r.Largest, r.Pod)
		}
	}
}

func megabytes(bytes int64) int64 {
	return (bytes + 999_999) / 1_000_000
}
