// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// This file reads the arguments of "plan", and the objects that they name.

const maxReplicas = 1000

type planOptions struct {
	replicas           int
	key, fieldSelector string
	// labelSelectors may each begin with a resource and a colon, which no selector has.
	labelSelectors []string
	divide, whole  []string
}

func (a *app) planCommand() *cobra.Command {
	var o planOptions
	cmd := &cobra.Command{
		Use:   "plan RESOURCE[,RESOURCE...] --replicas N",
		Short: "Show the shares that N replicas would get, and the memory limit that they need",
		Long: "Show the shares that N replicas would get, and the memory limit that they need. Name every resource that the controller caches. " +
			"It reads their objects in all namespaces, or in that of -n. With -o name it prints only selectors for fixed mode.",
		Example:           "  kubectl shard plan deployments,pods,secrets -l pods:app=web --replicas 4",
		ValidArgsFunction: a.completeResources,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.plan(cmd.Context(), args, o)
			if err != nil {
				return err
			}
			return a.print(p)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.replicas, "replicas", 0, "The number of replicas")
	flags.StringVar(&o.key, "key", string(hashrange.Namespace), "The shard key: namespace, owner or uid")
	flags.StringArrayVarP(&o.labelSelectors, "selector", "l", nil, "Count only the objects with these labels. RESOURCE:SELECTOR is for one resource. It can be repeated")
	flags.StringVar(&o.fieldSelector, "field-selector", "", "Count only the objects with these fields")
	flags.StringSliceVar(&o.divide, "divide", nil, "The resources that the program names in ByOwner or ByUID. Under those keys, the others stay whole")
	flags.StringSliceVar(&o.whole, "whole", nil, "The resources that stay whole under any key, such as those in WithFullCache")
	a.addAllNamespacesFlag(cmd, "Count in every namespace, even with -n. This is the default")
	_ = cmd.RegisterFlagCompletionFunc("key", cobra.FixedCompletions([]string{"namespace", "owner", "uid"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) plan(ctx context.Context, args []string, o planOptions) (*plan, error) {
	key := hashrange.Key(strings.ToLower(strings.TrimSpace(o.key)))
	switch {
	case o.replicas < 1 || o.replicas > maxReplicas:
		return nil, fmt.Errorf("pass --replicas with a number from 1 to %d", maxReplicas)
	case !key.Valid():
		return nil, fmt.Errorf("--key is %q: use namespace, owner or uid", o.key)
	case !key.Selectable() && a.output.name == "name":
		return nil, errors.New("-o name prints selectors, and the owner key has none: it needs lease mode, with bucket.ByOwner or ctrlshard.ByOwner")
	}
	t, err := a.newTally(args, o)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(t.counts, func(c *count) bool { return t.divides(key, c) }) {
		return nil, errors.New("those resources are all whole, or have no namespace to shard by: name another, or pass --key owner")
	}
	// A controller serves all namespaces, so the context's does not narrow the count.
	namespace := metav1.NamespaceAll
	if !a.allNamespaces {
		namespace = *a.flags.Namespace
	}
	for _, c := range t.counts {
		if err := a.count(ctx, t, c, namespace); err != nil {
			return nil, err
		}
	}
	p := newPlan(t, key, o.replicas)
	p.Namespace = printable(namespace)
	if key == hashrange.UID && p.Children > 0 {
		// It goes to the error stream, so that it is seen in any output format.
		fmt.Fprintf(a.ErrOut, "Warning: do not use this plan. The UID key separates children from their owners, and %d of these objects are controlled by others of them. Use --key owner.\n", p.Children)
	}
	return p, nil
}

// newTally returns an empty one. A resource that only --divide or --whole names is counted too.
func (a *app) newTally(args []string, o planOptions) (*tally, error) {
	all, err := a.resolveAll(slices.Concat(args, o.divide, o.whole)...)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, errors.New("name the resources that the controller caches, such as pods,configmaps")
	}
	t := newTally(all)
	for _, c := range t.counts {
		c.selectors.fields = o.fieldSelector
	}
	err = errors.Join(
		a.eachCount(t, o.divide, func(c *count) { c.named = true }),
		a.eachCount(t, o.whole, func(c *count) { c.alwaysWhole = true }),
	)
	for _, text := range o.labelSelectors {
		names, selector, scoped := strings.Cut(text, ":")
		if scoped {
			err = errors.Join(err, a.eachCount(t, []string{names}, func(c *count) { c.selectors.addLabels(selector) }))
			continue
		}
		for _, c := range t.counts {
			c.selectors.addLabels(text)
		}
	}
	for _, c := range t.counts {
		if err == nil {
			err = c.selectors.check()
		}
	}
	return t, err
}

func (a *app) eachCount(t *tally, names []string, do func(*count)) error {
	resources, err := a.resolveAll(names...)
	if err == nil && len(names) > 0 && len(resources) == 0 {
		return errors.New("a resource's name is missing: write a selector as SELECTOR or RESOURCE:SELECTOR")
	}
	for _, r := range resources {
		i := slices.IndexFunc(t.counts, func(c *count) bool { return c.name == r.name })
		if i < 0 {
			return fmt.Errorf("there is a selector for %s, which are not among the resources to count", r.name)
		}
		do(t.counts[i])
	}
	return err
}

func (a *app) count(ctx context.Context, t *tally, c *count, namespace string) error {
	progress := func(end string) { fmt.Fprintf(a.ErrOut, "Counted %d %s%s", c.total.Objects, printable(c.name), end) }
	err := c.eachObject(ctx, namespace, c.selectors, func(obj *unstructured.Unstructured) error {
		bytes, err := weigh(obj)
		t.add(c, obj, bytes)
		if c.total.Objects%pageSize == 0 && printers.IsTerminal(a.ErrOut) {
			progress("\r")
		}
		return err
	})
	if err == nil {
		progress("\n")
	}
	return err
}
