// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command kubectl-shard is a kubectl plugin that shows how a controller is
// sharded, and how one would be. It only reads. See docs/operating.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // as kubectl does

	"github.com/knshard/knshard/internal/plugin"
)

func main() {
	args := os.Args[1:]
	// kubectl completes a plugin's arguments through a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := plugin.Run(ctx, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	stop()
	os.Exit(status)
}
