// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package codegen

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/mod/module"
	injectionargs "knative.dev/pkg/codegen/cmd/injection-gen/args"
)

// The flags that errors name.
const (
	inputFlag     = "--input-dirs"
	clientsetFlag = "--versioned-clientset-package"
	informersFlag = "--external-versions-informers-package"
	injectionFlag = "--injection-package"
	packageFlag   = "--output-package"
	dirFlag       = "--output-dir"
	headerFlag    = "--go-header-file"
)

// Args are the generator's arguments: injection-gen's, and one more.
type Args struct {
	stock     injectionargs.Args
	injection string
}

// AddFlags registers the arguments as flags.
func (a *Args) AddFlags(fs *pflag.FlagSet) {
	a.stock.AddFlags(fs)
	fs.StringVar(&a.injection, injectionFlag[2:], "", "the package that injection-gen wrote: its --output-package")
	for _, name := range []string{"listers-package", "force-genreconciler-kinds", "disable-informer-init", "plural-exceptions"} {
		fs.Lookup(name).Usage = "ignored, so that injection-gen's arguments can be copied"
	}
}

// validate also tidies the import paths.
func (a *Args) validate() error {
	var inputs []string
	for _, input := range a.stock.InputDirs {
		input = tidy(input)
		if input != "" {
			inputs = append(inputs, input)
		}
	}
	a.stock.InputDirs = inputs

	var errs []error
	if len(inputs) == 0 {
		errs = append(errs, fmt.Errorf("%s is required", inputFlag))
	}
	for _, arg := range []struct {
		flag  string
		value *string
	}{
		{clientsetFlag, &a.stock.VersionedClientSetPackage},
		{informersFlag, &a.stock.ExternalVersionsInformersPackage},
		{injectionFlag, &a.injection},
		{packageFlag, &a.stock.OutputPackagePath},
	} {
		switch *arg.value = tidy(*arg.value); {
		case *arg.value == "":
			errs = append(errs, fmt.Errorf("%s is required", arg.flag))
		case module.CheckImportPath(*arg.value) != nil:
			errs = append(errs, fmt.Errorf("%s: %q is not an import path", arg.flag, *arg.value))
		}
	}
	if a.stock.OutputDir == "" {
		errs = append(errs, fmt.Errorf("%s is required", dirFlag))
	}
	if a.injection != "" && a.injection == a.stock.OutputPackagePath {
		errs = append(errs, fmt.Errorf("%s is the same as %s, and would replace injection-gen's factories: choose another, such as %s",
			packageFlag, injectionFlag, path.Join(path.Dir(a.injection), "sharded")))
	}
	return errors.Join(errs...)
}

func tidy(importPath string) string {
	return strings.TrimRight(strings.TrimSpace(importPath), "/")
}
