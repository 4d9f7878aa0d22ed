// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// errNeedsPerson is how "status --check" fails once it has printed the problems.
var errNeedsPerson = errors.New("something needs attention")

func (a *app) statusCommand() *cobra.Command {
	var watch, check bool
	cmd := &cobra.Command{
		Use:   "status [COMPONENT]",
		Short: "Show each replica's share, and whose keys are waiting",
		Example: "  kubectl shard status -n tekton-pipelines --watch\n" +
			"  kubectl shard status -A --check",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeComponents,
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch && check {
				return errors.New("--check looks once, so it cannot be used with --watch")
			}
			if len(args) > 0 {
				a.component = args[0]
			}
			all, err := a.statuses(cmd.Context())
			if len(all.Items) > 0 {
				err = errors.Join(err, a.printStatuses(cmd.Context(), all))
			}
			switch {
			case err != nil:
				return err
			case watch:
				return a.follow(cmd.Context(), all)
			case check && slices.ContainsFunc(all.Items, func(s *snapshot) bool { return len(s.Problems) > 0 }):
				return errNeedsPerson
			}
			return nil
		},
	}
	a.addComponentFlag(cmd)
	a.addAllNamespacesFlag(cmd, "Show the components of every namespace")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Print the status again whenever it changes")
	cmd.Flags().BoolVar(&check, "check", false, "Exit with status 2 if something will not pass without a person")
	return cmd
}

// statuses is the answer of "status -A". Without that flag, the answer is its one item.
type statuses struct {
	Items []*snapshot `json:"items"`
}

// statuses returns the components that can be read, and an error for the others.
func (a *app) statuses(ctx context.Context) (all statuses, _ error) {
	wanted, pinned, err := a.wanted()
	components := []component{wanted}
	if err == nil && a.allNamespaces && !pinned {
		components, err = a.everywhere(ctx, wanted.name)
	}
	if err != nil {
		return all, err
	}
	var errs []error
	for _, c := range components {
		s, err := a.snapshot(ctx, c)
		errs = append(errs, err)
		if err == nil {
			all.Items = append(all.Items, s)
		}
	}
	return all, errors.Join(errs...)
}

func (a *app) printStatuses(ctx context.Context, all statuses) error {
	a.nameNamespaces(ctx, all.Items)
	if a.allNamespaces {
		return a.print(all)
	}
	return a.print(all.Items[0])
}

func (all statuses) names() (names []string) {
	for _, s := range all.Items {
		names = append(names, s.names()...)
	}
	return names
}

func (all statuses) table(wide bool) grid {
	g := grid{nil}
	for _, s := range all.Items {
		rows := s.table(wide)
		g[0] = append([]string{"NAMESPACE"}, rows[0]...)
		for _, row := range rows[1:] {
			g = append(g, append([]string{s.Namespace}, row...))
		}
	}
	return g
}

func (all statuses) print(w io.Writer, wide bool) {
	for i, s := range all.Items {
		if i > 0 {
			fmt.Fprintln(w)
		}
		s.print(w, wide)
	}
}

// follow polls, because a replica that dies causes no event.
func (a *app) follow(ctx context.Context, first statuses) error {
	if !a.allNamespaces {
		a.component = first.Items[0].Namespace + "/" + first.Items[0].Component
	}
	for last, lastErr := first.digest(), ""; ; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		all, err := a.statuses(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // an interrupt is how a watch ends
		}
		if text := fmt.Sprint(err); text != lastErr {
			if lastErr = text; err != nil {
				a.report(err)
			}
		}
		before := last
		last = all.digest()
		if last == before || len(all.Items) == 0 {
			continue
		}
		fmt.Fprint(a.Out, a.output.separator())
		if err := a.printStatuses(ctx, all); err != nil {
			return err
		}
	}
}

// digest is the same for statuses that differ only by renewals.
func (all statuses) digest() (text string) {
	for _, s := range all.Items {
		text += fmt.Sprintln(s.Namespace, s.Component, s.Epoch, s.Stock, s.StockPods, len(s.Problems), s.Shortage.Replicas, s.Wanted)
		for _, g := range s.gaps() {
			text += fmt.Sprintln(g.Range, g.Reason, g.Until.Unix())
		}
		for _, r := range s.Replicas {
			text += fmt.Sprintln(r.Bucket, r.State, r.Objects, r.Filtering, r.FilteringMode, r.Undecodable)
			if r.behind() {
				text += fmt.Sprintln(r.Backlog, r.Wait)
			}
			for _, b := range r.Borrowed {
				text += fmt.Sprintln(b.Resource, b.Whole, b.Objects)
			}
		}
	}
	return text
}
