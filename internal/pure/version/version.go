// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package version says what a program was built from, by Go's build information.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

const (
	module = "github.com/knshard/knshard"
	// devel is Go's word for source that has no version.
	devel = "(devel)"
)

// Info has three versions, none of which is empty.
type Info struct {
	Knshard string `json:"knshard"`
	// Program is that of the main module.
	Program string `json:"program"`
	Go      string `json:"go"`
}

// Get describes this program.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return Info{devel, devel, devel}
	}
	return of(build)
}

func of(build *debug.BuildInfo) Info {
	info := Info{Knshard: devel, Program: cmp.Or(build.Main.Version, devel), Go: build.GoVersion}
	if strings.HasPrefix(build.Main.Path+"/", module+"/") {
		// Its modules replace each other with folders of one checkout.
		info.Knshard = info.Program
	}
	for _, dep := range build.Deps {
		if dep.Path != module {
			continue
		}
		if dep.Replace != nil {
			dep = dep.Replace
		}
		if cmp.Or(dep.Version, devel) != devel {
			info.Knshard = dep.Version
		}
	}
	return info
}
