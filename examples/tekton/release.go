// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"runtime/debug"
)

// checkRelease compares the release of Tekton that is installed, if that is known, with the one that is linked.
// Another has other CRDs, flags and helper images.
func checkRelease(installed string) error {
	build, ok := debug.ReadBuildInfo()
	if !ok || installed == "" {
		return nil
	}
	for _, dep := range build.Deps {
		if dep.Path == "github.com/tektoncd/pipeline" && dep.Version != installed {
			return fmt.Errorf("this image is built from Tekton Pipelines %s, but TEKTON_RELEASE says that %q is installed: use an image that is built from that release", dep.Version, installed)
		}
	}
	return nil
}
