// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/knshard/knshard/internal/hashrange"
)

// owner is the answer of "which".
type owner struct {
	Subject string `json:"subject"`
	Hash    string `json:"hash"`
	Bucket  string `json:"bucket"`
	Pod     string `json:"pod"`
	State   string `json:"state"`
	// AlsoCachedBy is the pod of the controlling owner, if the owner key has that cache the subject too.
	AlsoCachedBy string `json:"alsoCachedBy,omitempty"`
	// Note says why the subject is not being reconciled just now.
	Note string `json:"note,omitempty"`
}

func (a *app) whichCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "which (NAMESPACE | RESOURCE/NAME | RESOURCE/NAMESPACE/NAME)",
		Short: "Show the replica that owns a namespace or an object",
		Long:  "Show the replica that owns a namespace or an object. -n is the controller's namespace.",
		Example: "  kubectl shard which team-a -n tekton-pipelines\n" +
			"  kubectl shard which widgets/w1 -n widget-system -o name",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeNamespaces,
		RunE: func(cmd *cobra.Command, args []string) error {
			subject := strings.TrimSpace(args[0])
			s, err := a.snapshot(cmd.Context())
			if err != nil {
				return err
			}
			place, err := a.place(cmd.Context(), s, subject)
			if err != nil {
				return err
			}
			o, err := s.owner(subject, place.Hash)
			if err != nil {
				return err
			}
			if also := s.replica(s.table.Owner(place.Also)); also != nil && also.Bucket != o.Bucket {
				o.AlsoCachedBy = also.Pod
			}
			return a.print(o)
		},
	}
	a.addComponentFlag(cmd)
	return cmd
}

func (a *app) place(ctx context.Context, s *snapshot, subject string) (none hashrange.Place, _ error) {
	parts := strings.Split(subject, "/")
	// "kubectl get namespaces -o name" prints them so, and means what is in them.
	if s.Key == hashrange.Namespace && len(parts) == 2 && slices.Contains([]string{"ns", "namespace", "namespaces"}, parts[0]) {
		parts = parts[1:]
	}
	switch {
	case len(parts) > 3 || slices.Contains(parts, ""):
		return none, fmt.Errorf("%q is not NAMESPACE, RESOURCE/NAME or RESOURCE/NAMESPACE/NAME", subject)
	case len(parts) > 1:
		return a.placeObject(ctx, s, parts)
	case s.Key != hashrange.Namespace:
		return none, fmt.Errorf("this component is sharded by %s, so the namespace %q has no one owner: pass RESOURCE/NAME",
			strings.Replace(string(s.Key), "uid", "UID", 1), subject)
	case len(validation.IsDNS1123Label(parts[0])) > 0:
		return none, fmt.Errorf("%q cannot be a namespace: those have up to 63 lower-case letters, digits and '-'", subject)
	}
	return hashrange.At(hashrange.Hash(parts[0])), nil
}

func (a *app) placeObject(ctx context.Context, s *snapshot, parts []string) (none hashrange.Place, _ error) {
	r, err := a.resolve(parts[0])
	if err != nil {
		return none, err
	}
	obj, err := find(ctx, r, parts)
	if err != nil {
		return none, err
	}
	if s.Key != hashrange.Owner {
		return hashrange.At(s.Key.Hash(obj)), nil
	}
	kinds := s.kinds()
	switch kind, known := kinds.Find(r.kind); {
	case len(kinds) == 0:
		return none, errors.New("no replica is running to say which types it divides")
	case !known:
		return none, fmt.Errorf("%s neither reconciles nor divides %s, so no one replica has them", s.Component, r.name)
	case !kind.Divided:
		return hashrange.At(kinds.Place(r.kind, obj).Hash), nil
	}
	return kinds.Place(r.kind, obj), nil
}

// find looks in all namespaces unless it is given one, since -n is the controller's.
func find(ctx context.Context, r resource, parts []string) (metav1.Object, error) {
	name := parts[len(parts)-1]
	if len(parts) == 3 {
		return r.client.Namespace(parts[1]).Get(ctx, name, metav1.GetOptions{})
	}
	list, err := r.client.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	switch {
	case err != nil:
		return nil, err
	case len(list.Items) == 0:
		return nil, fmt.Errorf("no namespace has %s %q", r.name, name)
	case len(list.Items) > 1:
		return nil, fmt.Errorf("%d namespaces have %s %q: name one, as in %s/%s/%s", len(list.Items), r.name, name, parts[0], list.Items[0].Namespace, name)
	}
	return &list.Items[0], nil
}

func (s *snapshot) owner(subject string, hash uint64) (*owner, error) {
	o := &owner{Subject: printable(subject), Hash: fmt.Sprintf("0x%016x", hash)}
	for _, g := range slices.Concat(s.Unowned, s.Moving) {
		if g.hashes.Has(hash) {
			o.Note = g.Reason
		}
	}
	r := s.replica(s.table.Owner(hash))
	if r == nil || r.State == stateGone {
		return nil, fmt.Errorf("no replica owns %s: %s", subject, o.Note)
	}
	o.Bucket, o.Pod, o.State = r.Bucket, r.Pod, r.State
	return o, nil
}

func (o *owner) names() []string {
	return []string{o.Bucket}
}

func (o *owner) print(w io.Writer, wide bool) {
	header, cells := []string{"SUBJECT", "BUCKET", "POD", "STATE"}, []string{o.Subject, o.Bucket, o.Pod, o.State}
	if wide {
		header, cells = append(header, "HASH"), append(cells, o.Hash)
	}
	row(w, header...)
	row(w, cells...)
	if o.AlsoCachedBy != "" {
		fmt.Fprintf(w, "\n%s caches it too, for its owner.\n", o.AlsoCachedBy)
	}
	if o.Note != "" {
		fmt.Fprintf(w, "\nIt is not being reconciled: %s.\n", o.Note)
	}
}
