// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package codegen_test

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/knshard/knshard/codegen"
)

func ExampleRun() {
	var args codegen.Args
	flags := pflag.NewFlagSet("generate", pflag.ExitOnError)
	args.AddFlags(flags)
	// These are injection-gen's arguments, with another output.
	_ = flags.Parse([]string{
		"--input-dirs=example.com/app/apis/app/v1",
		"--versioned-clientset-package=example.com/app/client/clientset/versioned",
		"--external-versions-informers-package=example.com/app/client/informers/externalversions",
		"--output-package=example.com/app/client/sharded",
		"--output-dir=client/sharded",
	})
	fmt.Println(codegen.Run(&args))
	// Output: --injection-package is required
}
