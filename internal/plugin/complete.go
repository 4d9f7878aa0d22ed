// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/census"
)

func (a *app) addCompletions(root *cobra.Command) {
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	_ = root.RegisterFlagCompletionFunc("namespace", a.completeNamespaces)
	_ = root.RegisterFlagCompletionFunc("context", a.completeContexts)
}

func (a *app) addComponentFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.component, "component", "", "The component, if the namespace has several")
	_ = cmd.RegisterFlagCompletionFunc("component", a.completeComponents)
}

func completions(names []string) ([]string, cobra.ShellCompDirective) {
	return printables(names), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if r, err := a.resolve("namespaces"); err == nil {
		_ = census.Each(cmd.Context(), r.client, "", 0, func(obj metav1.Object) { names = append(names, obj.GetName()) })
	}
	return completions(names)
}

func (a *app) completeComponents(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	_, leases, _ := a.listLeases(cmd.Context())
	return completions(components(leases))
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	cfg, _ := a.flags.ToRawKubeConfigLoader().RawConfig()
	return completions(slices.Sorted(maps.Keys(cfg.Contexts)))
}

func (a *app) completeResources(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if client, err := a.flags.ToDiscoveryClient(); err == nil {
		lists, _ := client.ServerPreferredResources()
		for _, list := range lists {
			for _, r := range list.APIResources {
				names = append(names, r.Name)
			}
		}
	}
	slices.Sort(names)
	return completions(slices.Compact(names))
}
