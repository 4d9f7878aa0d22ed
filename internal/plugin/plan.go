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
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/knshard/knshard/internal/cache/census"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

const maxReplicas = 1000

// plan is the answer of "plan".
type plan struct {
	Key       hashrange.Key `json:"key"`
	Resources []string      `json:"resources"`
	// Namespace is set if only that one was counted.
	Namespace string `json:"namespace,omitempty"`
	Objects   int    `json:"objects"`
	// Equal and Balanced have a share for each replica.
	Equal    []share     `json:"equal"`
	Balanced []share     `json:"balanced"`
	TooBig   []namespace `json:"tooBig"`
	// Children counts the objects whose controlling owner is of a counted resource.
	Children int `json:"children"`
}

type share struct {
	Objects int `json:"objects"`
	// Selector is empty under the owner key, which only lease mode has.
	Selector string `json:"selector"`
}

type namespace struct {
	Name    string `json:"name"`
	Objects int    `json:"objects"`
}

type planOptions struct {
	replicas      int
	key, selector string
}

func (a *app) planCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan RESOURCE[,RESOURCE...] --replicas N",
		Short: "Show the shares that N replicas would get, and selectors for fixed mode",
		Long: "Show the shares that N replicas would get, and selectors for fixed mode. It counts objects in all namespaces, " +
			"or in that of -n, and reads only their metadata. With -o name it prints only the selectors.",
		Example:           "  kubectl shard plan pipelineruns,taskruns,pods --replicas 4",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeResources,
		RunE: func(cmd *cobra.Command, args []string) error {
			names := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
			p, err := a.plan(cmd.Context(), names, o)
			if err != nil {
				return err
			}
			return a.print(p)
		},
	}
	cmd.Flags().IntVar(&o.replicas, "replicas", 0, "The number of replicas")
	cmd.Flags().StringVar(&o.key, "key", string(hashrange.Namespace), "The shard key: namespace, owner or uid")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Count only the objects with these labels")
	a.addAllNamespacesFlag(cmd, "Count in every namespace, even with -n. This is the default")
	_ = cmd.RegisterFlagCompletionFunc("key", cobra.FixedCompletions([]string{"namespace", "owner", "uid"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) plan(ctx context.Context, names []string, o planOptions) (*plan, error) {
	key := hashrange.Key(strings.ToLower(strings.TrimSpace(o.key)))
	switch {
	case o.replicas < 1 || o.replicas > maxReplicas:
		return nil, fmt.Errorf("pass --replicas with a number from 1 to %d", maxReplicas)
	case !key.Valid():
		return nil, fmt.Errorf("--key is %q: use namespace, owner or uid", o.key)
	case !key.Selectable() && a.output == "name":
		return nil, errors.New("-o name prints selectors, and the owner key has none: it needs lease mode, with bucket.ByOwner or ctrlshard.ByOwner")
	case len(names) == 0:
		return nil, errors.New("name the resources that the controller caches, such as pods,configmaps")
	}
	resources, err := a.resolveAll(names, key)
	if err != nil {
		return nil, err
	}

	// A controller serves all namespaces, so the context's does not narrow the count.
	namespace := metav1.NamespaceAll
	if !a.allNamespaces {
		namespace = *a.flags.Namespace
	}
	t := newTally(key, resources)
	var counted []string
	for _, r := range resources {
		n := 0
		if err := census.Each(ctx, r.in(namespace), o.selector, nil, func(obj metav1.Object) {
			t.add(r.kind, obj)
			if n++; n%5000 == 0 {
				a.progress(r.name, n, false)
			}
		}); err != nil {
			return nil, err
		}
		a.progress(r.name, n, true)
		counted = append(counted, printable(r.name))
	}
	p := newPlan(key, t.points(), t.byNamespace, o.replicas)
	p.Namespace, p.Resources, p.Objects, p.Children = printable(namespace), counted, t.objects, t.children
	if key == hashrange.UID && p.Children > 0 {
		// It goes to the error stream, so that it is seen in any output format.
		fmt.Fprintf(a.ErrOut, "Warning: do not use this plan. The UID key separates children from their owners, and %d of these objects are controlled by others of them. Use --key owner.\n", p.Children)
	}
	return p, nil
}

func (a *app) resolveAll(names []string, key hashrange.Key) (resources []resource, err error) {
	for _, name := range names {
		switch r, err := a.resolve(name); {
		case err != nil:
			return nil, err
		case key == hashrange.Namespace && !r.namespaced:
			return nil, fmt.Errorf("%s have no namespace to shard by: leave them out, or pass --key owner", r.name)
		case !slices.ContainsFunc(resources, func(other resource) bool { return other.name == r.name }):
			resources = append(resources, r)
		}
	}
	return resources, nil
}

func (a *app) progress(resource string, objects int, done bool) {
	end := "\n"
	if !done && printers.IsTerminal(a.ErrOut) {
		end = "\r"
	}
	fmt.Fprintf(a.ErrOut, "Counted %d %s%s", objects, printable(resource), end)
}

func newPlan(key hashrange.Key, points balance.Points, byNamespace map[string]int, replicas int) *plan {
	p := &plan{Key: key, Objects: points.Total().Objects, TooBig: []namespace{}}
	newShare := func(ranges hashrange.Set) share {
		s := share{Objects: balance.Measure("", ranges, points).Load.Objects}
		if key.Selectable() {
			s.Selector = hashrange.Selector{Key: key, Ranges: ranges}.String()
		}
		return s
	}
	var members []balance.Member
	for i, ranges := range balance.Plan(points, replicas) {
		p.Equal = append(p.Equal, newShare(hashrange.Set{hashrange.Equal(uint64(i), uint64(replicas))}))
		p.Balanced = append(p.Balanced, newShare(ranges))
		members = append(members, balance.Measure("", ranges, points))
	}
	for name, objects := range byNamespace {
		if key == hashrange.Namespace && balance.TooBig(table.Load{Objects: objects}, members) {
			p.TooBig = append(p.TooBig, namespace{printable(name), objects})
		}
	}
	slices.SortFunc(p.TooBig, func(a, b namespace) int { return cmp.Or(b.Objects-a.Objects, cmp.Compare(a.Name, b.Name)) })
	return p
}

func (p *plan) names() (selectors []string) {
	for _, s := range p.Balanced {
		if s.Selector != "" {
			selectors = append(selectors, s.Selector)
		}
	}
	return selectors
}

func (p *plan) print(w io.Writer, wide bool) {
	var where string
	if p.Namespace != "" {
		where = " in namespace " + p.Namespace
	}
	fmt.Fprintf(w, "%d objects%s, sharded by %s over %d replicas\n\n", p.Objects, where, p.Key, len(p.Equal))
	total := 0
	for _, s := range p.Equal {
		total += s.Objects
	}
	row(w, "REPLICA", "EQUAL RANGES", "OBJECTS", "LOAD-BASED RANGES", "OBJECTS")
	for i, equal := range p.Equal {
		balanced := p.Balanced[i]
		row(w, strconv.Itoa(i), bar(equal.Objects, total), strconv.Itoa(equal.Objects), bar(balanced.Objects, total), strconv.Itoa(balanced.Objects))
	}
	if len(p.TooBig) > 0 {
		fmt.Fprintln(w, "\nToo big to level; split these namespaces, or use --key owner, which keeps children with their owners:")
	}
	for _, ns := range p.TooBig {
		fmt.Fprintf(w, "  %s: %d objects\n", ns.Name, ns.Objects)
	}
	if !p.Key.Selectable() {
		fmt.Fprintln(w, "\nThis key needs lease mode, with bucket.ByOwner or ctrlshard.ByOwner. It divides memory and work, and every replica still receives every event.")
		fmt.Fprintln(w, "A child whose type controls other objects counts twice: for its own replica, and for its owner's.")
		return
	}
	selectors := func(title string, shares []share) {
		fmt.Fprintf(w, "\n%s\n", title)
		for i, s := range shares {
			fmt.Fprintf(w, "  %d: %s\n", i, cmp.Or(s.Selector, "none: nothing is left for this replica"))
		}
	}
	selectors("Lease mode finds load-based ranges by itself. For fixed mode, they are:", p.Balanced)
	if wide {
		selectors("The equal ranges are:", p.Equal)
	}
}
