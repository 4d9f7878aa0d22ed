// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/knshard/knshard/internal/pure/version"
)

// build is the answer of "version".
type build struct {
	Version string `json:"version"`
	Go      string `json:"go"`
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: `Show the version of this plugin; "status" shows those of the replicas`,
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			return a.print(build{info.Knshard, info.Go})
		},
	}
	cmd.Flags().Bool("client", true, "Accepted as kubectl does. No server is asked in any case")
	return cmd
}

func (b build) names() []string { return []string{b.Version} }

func (b build) table(bool) grid { return grid{{"VERSION", "GO"}, {b.Version, b.Go}} }

func (b build) print(w io.Writer, _ bool) {
	fmt.Fprintf(w, "kubectl-shard %s, built with %s\n", b.Version, b.Go)
}
