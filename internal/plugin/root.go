// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package plugin is the body of kubectl-shard. It only reads, and it knows of
// replicas only what their Leases say. Unlike a replica it sees them once, so it
// judges a Lease's age by the time in it, on the API server's clock. Text from the
// cluster is escaped before it is printed.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// app is what the commands share.
type app struct {
	genericiooptions.IOStreams
	flags         *genericclioptions.ConfigFlags
	output        output
	component     string
	allNamespaces bool
}

// Run runs the plugin, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	a.flags.WithWrapConfigFn(func(cfg *rest.Config) *rest.Config {
		cfg.QPS = 50
		cfg.Burst = 100
		cfg.WarningHandler = rest.NoWarnings{}
		return cfg
	})
	root := &cobra.Command{
		Use:           "kubectl-shard",
		Short:         "Show how a controller is sharded by knshard, or how it would be",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl shard"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	a.flags.AddFlags(root.PersistentFlags())
	verbosity := root.PersistentFlags().IntP("v", "v", 0, "The level of the log, as in kubectl. From 6 on, it shows requests")
	parseOutput := a.output.addFlags(root)
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		return errors.Join(setVerbosity(*verbosity), parseOutput())
	}
	root.AddCommand(a.statusCommand(), a.whichCommand(), a.planCommand(), a.versionCommand())
	a.addCompletions(root)

	root.SetArgs(args)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	switch err := root.ExecuteContext(ctx); {
	case errors.Is(err, errNeedsPerson):
		return 2
	case err != nil:
		a.report(err)
		return 1
	}
	return 0
}

func setVerbosity(level int) error {
	if level <= 0 {
		// client-go logs the errors that it also returns.
		klog.SetLogger(logr.Discard())
		return nil
	}
	return new(klog.Level).Set(strconv.Itoa(level))
}

func (a *app) report(err error) {
	if u, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		host := u.URL
		if parsed, err := url.Parse(u.URL); err == nil {
			host = parsed.Host
		}
		err = fmt.Errorf("cannot reach the API server at %s: %w; check your kubeconfig and context", host, u.Err)
	} else if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; ask for that right, or use another context", err)
	}
	fmt.Fprintln(a.ErrOut, "error:", printable(strings.Join(strings.Fields(err.Error()), " ")))
}

// namespace returns that of -n, or else the context's.
func (a *app) namespace() (string, error) {
	namespace, _, err := a.flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (a *app) addAllNamespacesFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, usage)
}
