// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

// owner is the answer of "which".
type owner struct {
	Subject string `json:"subject"`
	Hash    string `json:"hash"`
	// Bucket is empty while stock replicas have the subject, and so is Pod if there are several.
	Bucket string `json:"bucket"`
	Pod    string `json:"pod"`
	State  string `json:"state"`
	// AlsoCachedBy is the pod of the controlling owner, if the owner key has that cache the subject too.
	AlsoCachedBy string `json:"alsoCachedBy,omitempty"`
	// ContentsPod has the objects in the subject, if that is a Namespace and the shard key.
	ContentsPod string `json:"contentsPod,omitempty"`
	// Note says why the subject is not being reconciled just now.
	Note string `json:"note,omitempty"`

	// remarks are sentences for below the table.
	remarks []string
}

// stateStock is an owner's State while stock replicas have every key.
const stateStock = "Stock"

// owners is the answer of "which" for several subjects.
type owners struct {
	Items []*owner `json:"items"`
}

func (a *app) whichCommand() *cobra.Command {
	var chosen selectors
	cmd := &cobra.Command{
		Use:   "which (NAMESPACE[/NAME]... | RESOURCE [NAME...] | RESOURCE[/NAMESPACE]/NAME...)",
		Short: "Show the replica that reconciles an object, or the objects in a namespace",
		Long: "Show the replica that reconciles an object, or the objects in a namespace. -n is the object's namespace, " +
			"and the controller is looked for there and then in all namespaces. If -n is the controller's namespace, a named object is looked for in the same way.",
		Example: "  kubectl shard which pipelinerun/r0 -n team-a\n" +
			"  kubectl shard which taskruns -n team-a\n" +
			"  kubectl shard which team-a --component tekton-pipelines/tekton-pipelines-controller",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeNamespaces,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.which(cmd.Context(), args, chosen) },
	}
	a.addComponentFlag(cmd)
	a.addAllNamespacesFlag(cmd, "Look for the objects in every namespace")
	cmd.Flags().StringVarP(&chosen.labels, "selector", "l", "", "Show only the objects with these labels")
	cmd.Flags().StringVar(&chosen.fields, "field-selector", "", "Show only the objects with these fields")
	return cmd
}

// which prints the answers that it has, even if it lacks others.
func (a *app) which(ctx context.Context, args []string, chosen selectors) error {
	for i := range args {
		args[i] = strings.TrimSpace(args[i])
	}
	if err := chosen.check(); err != nil {
		return err
	}
	s, err := a.findController(ctx)
	if err != nil {
		return err
	}
	subjects, list, err := question{a, s.Namespace, s.Key == hashrange.Namespace, chosen}.subjects(ctx, args)
	all, errs := owners{Items: []*owner{}}, []error{err}
	for _, sub := range subjects {
		o, err := s.ownerOf(sub)
		if err == nil {
			all.Items = append(all.Items, o)
		} else if !slices.ContainsFunc(errs, func(old error) bool { return old != nil && old.Error() == err.Error() }) && len(errs) <= fewNames {
			errs = append(errs, err)
		}
	}
	switch err := errors.Join(errs...); {
	case len(all.Items) == 0 && err != nil:
		return err
	case list:
		return errors.Join(err, a.print(all))
	default:
		return a.print(all.Items[0])
	}
}

func (s *snapshot) ownerOf(sub subject) (*owner, error) {
	at, err := s.locate(sub)
	if err != nil {
		return nil, err
	}
	return s.owner(sub.text, at)
}

// findController looks in the namespace of -n, and then in all.
func (a *app) findController(ctx context.Context) (*snapshot, error) {
	wanted, pinned, err := a.wanted()
	if err != nil {
		return nil, err
	}
	l, err := a.list(ctx, wanted.namespace)
	switch {
	case err != nil && (pinned || !apierrors.IsForbidden(err)):
		return nil, err
	case pinned || len(l.components(wanted.name)) > 0:
		return l.snapshot(wanted)
	}
	switch all, err := a.everywhere(ctx, wanted.name); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("found no controller in namespace %q, and may not list the Leases of all namespaces to look for it: pass --component NAMESPACE/NAME", wanted.namespace)
	case err != nil:
		return nil, err
	case len(all) > 1:
		return nil, fmt.Errorf("there are several sharded components: choose one of %s with --component", joinNames(all, component.String))
	default:
		return a.snapshot(ctx, all[0])
	}
}

func (s *snapshot) podOf(hash uint64) string {
	if r := s.replica(s.state.Table.Owner(hash)); r != nil {
		return r.Pod
	}
	return ""
}

func (s *snapshot) owner(subject string, at location) (*owner, error) {
	o := &owner{Subject: printable(subject), Hash: fmt.Sprintf("0x%016x", at.Hash)}
	if s.Stock {
		o.State = stateStock
		if len(s.StockPods) == 1 {
			o.Pod = s.StockPods[0]
		}
		o.remarks = append(o.remarks, fmt.Sprintf("Stock replicas have it%s.", inBrackets(s.StockPods)))
		return o, nil
	}
	var outlook string
	for _, g := range s.gaps() {
		if !g.hashes.Has(at.Hash) {
			continue
		}
		lead := "It is not being reconciled"
		if g.Cause == gaps.Ordinals {
			lead = "A stock pod may have it"
		}
		o.Note = g.Reason
		outlook = s.outlook(g)
		o.remarks = append(o.remarks, fmt.Sprintf("%s: %s.%s", lead, g.Reason, outlook))
	}
	r := s.replica(s.state.Table.Owner(at.Hash))
	if r == nil || r.State == stateGone {
		return nil, fmt.Errorf("no replica owns %s: %s.%s", subject, o.Note, outlook)
	}
	o.Bucket = r.Bucket
	o.Pod = r.Pod
	o.State = r.State
	if also := s.podOf(at.Also); also != "" && also != o.Pod {
		o.AlsoCachedBy = also
		o.remarks = append(o.remarks, also+" caches it too, for its owner.")
	}
	if at.contents != nil {
		o.ContentsPod = s.podOf(*at.contents)
		o.remarks = append(o.remarks, fmt.Sprintf("That is for the Namespace itself. The objects in it belong to %s.", cmp.Or(o.ContentsPod, "no replica")))
	}
	if at.caveat != "" {
		o.remarks = append(o.remarks, at.caveat)
	}
	return o, nil
}

func (o *owner) names() []string {
	if o.Bucket == "" {
		return nil
	}
	return []string{o.Bucket}
}

func (o *owner) table(wide bool) grid {
	return owners{[]*owner{o}}.table(wide)
}

func (o *owner) print(w io.Writer, wide bool) {
	o.table(wide).print(w)
	for _, remark := range o.remarks {
		fmt.Fprintf(w, "\n%s\n", remark)
	}
}

func (all owners) names() (names []string) {
	for _, o := range all.Items {
		names = append(names, o.names()...)
	}
	return names
}

func (all owners) table(wide bool) grid {
	g := grid{{"SUBJECT", "BUCKET", "POD", "STATE"}}
	if wide {
		g[0] = append(g[0], "HASH")
	}
	for _, o := range all.Items {
		g = append(g, []string{o.Subject, o.Bucket, o.Pod, o.State, o.Hash}[:len(g[0])])
	}
	return g
}

func (all owners) print(w io.Writer, wide bool) {
	if len(all.Items) == 0 {
		return
	}
	all.table(wide).print(w)
	for _, o := range all.Items {
		if len(o.remarks) > 0 {
			fmt.Fprintf(w, "%s: %s\n", o.Subject, strings.Join(o.remarks, " "))
		}
	}
}
