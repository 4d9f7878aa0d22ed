// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/internal/pure/gaps"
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

func (a *app) whichCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "which (NAMESPACE | RESOURCE/NAME | RESOURCE NAME | RESOURCE/NAMESPACE/NAME)",
		Short: "Show the replica that reconciles an object, or the objects in a namespace",
		Long: "Show the replica that reconciles an object, or the objects in a namespace. -n is the object's namespace, " +
			"and the controller is looked for there and then in all namespaces. If -n is the controller's namespace, the object is looked for in the same way.",
		Example: "  kubectl shard which pipelinerun/r0 -n team-a\n" +
			"  kubectl shard which team-a --component tekton-pipelines/tekton-pipelines-controller",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeNamespaces,
		RunE: func(cmd *cobra.Command, args []string) error {
			subject, err := parseSubject(args)
			if err != nil {
				return err
			}
			s, err := a.findController(cmd.Context())
			if err != nil {
				return err
			}
			at, err := a.locate(cmd.Context(), s, subject)
			if err != nil {
				return err
			}
			o, err := s.owner(strings.Join(subject, "/"), at)
			if err != nil {
				return err
			}
			return a.print(o)
		},
	}
	a.addComponentFlag(cmd)
	a.addAllNamespacesFlag(cmd, "Look for the object in every namespace")
	return cmd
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
		if o.State = stateStock; len(s.StockPods) == 1 {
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
		o.Note, outlook = g.Reason, s.outlook(g)
		o.remarks = append(o.remarks, fmt.Sprintf("%s: %s.%s", lead, g.Reason, outlook))
	}
	r := s.replica(s.state.Table.Owner(at.Hash))
	if r == nil || r.State == stateGone {
		return nil, fmt.Errorf("no replica owns %s: %s.%s", subject, o.Note, outlook)
	}
	o.Bucket, o.Pod, o.State = r.Bucket, r.Pod, r.State
	if also := s.podOf(at.Also); also != "" && also != o.Pod {
		o.AlsoCachedBy, o.remarks = also, append(o.remarks, also+" caches it too, for its owner.")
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

func (o *owner) print(w io.Writer, wide bool) {
	header, cells := []string{"SUBJECT", "BUCKET", "POD", "STATE"}, []string{o.Subject, o.Bucket, o.Pod, o.State}
	if wide {
		header, cells = append(header, "HASH"), append(cells, o.Hash)
	}
	row(w, header...)
	row(w, cells...)
	for _, remark := range o.remarks {
		fmt.Fprintf(w, "\n%s\n", remark)
	}
}
