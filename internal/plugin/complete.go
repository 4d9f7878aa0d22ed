// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) addCompletions(root *cobra.Command) {
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	_ = root.RegisterFlagCompletionFunc("namespace", a.completeNamespaces)
	_ = root.RegisterFlagCompletionFunc("context", a.completeContexts)
}

func (a *app) addComponentFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.component, "component", "", "The component, as NAME or NAMESPACE/NAME, if there are several")
	_ = cmd.RegisterFlagCompletionFunc("component", a.completeComponents)
}

func completions(names []string) ([]string, cobra.ShellCompDirective) {
	return printables(names), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	names, _ := a.namespaces(cmd.Context())
	return completions(names)
}

func (a *app) completeComponents(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	namespace, _ := a.namespace()
	here, _ := a.list(cmd.Context(), namespace)
	for _, c := range here.components("") {
		names = append(names, c.name)
	}
	if len(names) == 0 {
		all, _ := a.everywhere(cmd.Context(), "")
		for _, c := range all {
			names = append(names, c.String())
		}
	}
	return completions(names)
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
