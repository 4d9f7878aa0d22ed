// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/internal/replica/serverclock"
)

// This file finds components, and reads their Leases.

// component is a sharded program in one namespace.
type component struct {
	namespace, name string
}

func (c component) String() string {
	return c.namespace + "/" + c.name
}

// listing is a list of Leases, and when it was taken by the API server's clock.
type listing struct {
	leases []coordinationv1.Lease
	now    time.Time
}

// list lists all of a namespace's Leases, because stock's have no label. With no
// namespace it lists only those that have, which leaves out the nodes' Leases.
func (a *app) list(ctx context.Context, namespace string) (listing, error) {
	cfg, err := a.flags.ToRESTConfig()
	if err != nil {
		return listing{}, err
	}
	var clock serverclock.Clock
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(clock.Wrap)
	client, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return listing{}, err
	}
	var opts metav1.ListOptions
	if namespace == metav1.NamespaceAll {
		opts.LabelSelector = table.ComponentLabel
	}
	list, err := client.Leases(namespace).List(ctx, opts)
	if err != nil {
		return listing{}, err
	}
	return listing{list.Items, time.Now().Add(-clock.Skew())}, nil
}

// components returns those with the name, or all if that is empty. It leaves out
// those of which only guards remain, after a rollback.
func (l listing) components(name string) (all []component) {
	for _, lease := range l.leases {
		c := component{lease.Namespace, lease.Labels[table.ComponentLabel]}
		if c.name != "" && (name == "" || c.name == name) && lease.Labels[table.RoleLabel] != table.RoleGuard {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b component) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return slices.Compact(all)
}

var stockSuffix = regexp.MustCompile(`\.\d\d-of-\d\d$`)

// role returns what a Lease is to c, or nothing.
func (c component) role(l *coordinationv1.Lease) string {
	switch name, labelled := l.Labels[table.ComponentLabel]; {
	case name == c.name:
		return l.Labels[table.RoleLabel]
	case !labelled && strings.HasPrefix(l.Name, c.name+".") && stockSuffix.MatchString(l.Name):
		return table.RoleGuard
	}
	return ""
}

// wanted returns what the flags ask for. The name may be empty.
func (a *app) wanted() (c component, pinned bool, err error) {
	c.name = strings.ToLower(strings.TrimSpace(a.component))
	if namespace, name, ok := strings.Cut(c.name, "/"); ok {
		if namespace == "" || strings.Contains(name, "/") {
			return c, false, fmt.Errorf("the component %q is not NAME or NAMESPACE/NAME", a.component)
		}
		return component{namespace, name}, true, nil
	}
	c.namespace, err = a.namespace()
	return c, false, err
}

func joinNames(all []component, name func(component) string) string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = name(c)
	}
	return strings.Join(names, ", ")
}

// choose picks the wanted component from a listing of its namespace.
func (l listing) choose(wanted component) (component, error) {
	all := l.components("")
	names := joinNames(all, func(c component) string { return c.name })
	switch {
	case len(all) == 0:
		return wanted, fmt.Errorf(`no table in namespace %q: pass -n with the namespace of a controller that runs in lease mode; "status -A" finds them`, wanted.namespace)
	case wanted.name == "" && len(all) > 1:
		return wanted, fmt.Errorf("namespace %q has several sharded components: choose one of %s with --component", wanted.namespace, names)
	case wanted.name == "":
		return all[0], nil
	case !slices.Contains(all, wanted):
		return wanted, fmt.Errorf("no table for component %q in namespace %q, which has %s", wanted.name, wanted.namespace, names)
	}
	return wanted, nil
}

// everywhere returns the components with the name in any namespace. There is at least one.
func (a *app) everywhere(ctx context.Context, name string) ([]component, error) {
	l, err := a.list(ctx, metav1.NamespaceAll)
	switch all := l.components(name); {
	case err != nil:
		return nil, err
	case len(all) > 0:
		return all, nil
	case len(l.components("")) > 0:
		return nil, fmt.Errorf("no table for component %q in any namespace: there are %s", name, joinNames(l.components(""), component.String))
	}
	return nil, errors.New("no table in any namespace: no controller runs in lease mode")
}

func (a *app) snapshot(ctx context.Context, wanted component) (*snapshot, error) {
	l, err := a.list(ctx, wanted.namespace)
	if err != nil {
		return nil, err
	}
	return l.snapshot(wanted)
}
