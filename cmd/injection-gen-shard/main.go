// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command injection-gen-shard writes sharded informer factories for a
// clientset. Run it after knative's injection-gen; see docs/generator.md.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/knshard/knshard/codegen"
)

func main() {
	var args codegen.Args
	args.AddFlags(pflag.CommandLine)
	klog.InitFlags(nil)
	pflag.CommandLine.AddGoFlagSet(flag.CommandLine)
	pflag.Parse()

	if pflag.NArg() > 0 {
		fail(fmt.Errorf("unexpected argument %q: separate the packages of --input-dirs with commas, not spaces", pflag.Arg(0)))
	}
	if err := codegen.Run(&args); err != nil {
		fail(err)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, "injection-gen-shard:", err)
	os.Exit(1)
}
