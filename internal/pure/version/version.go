// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package version says what a program was built from, by Go's build information.
package version

import (
	"runtime/debug"
	"strings"
)

const (
	module = "github.com/knshard/knshard"
	// devel is Go's word for source that has no version.
	devel = "(devel)"
	// commitDigits is how many of a commit's a pseudo-version has.
	commitDigits = 12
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
	info := Info{Knshard: devel, Program: ofMain(build), Go: build.GoVersion}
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
		if isKnown(dep.Version) {
			info.Knshard = dep.Version
		}
	}
	return info
}

// ofMain falls back on the commit, since Go gives no version to a module below the top of its repository.
func ofMain(build *debug.BuildInfo) string {
	if isKnown(build.Main.Version) {
		return build.Main.Version
	}
	version, suffix := devel, ""
	for _, s := range build.Settings {
		switch {
		case s.Key == "vcs.revision":
			version = s.Value[:min(len(s.Value), commitDigits)]
		case s.Key == "vcs.modified" && s.Value == "true":
			suffix = "+dirty"
		}
	}
	return version + suffix
}

func isKnown(version string) bool {
	return version != "" && version != devel
}
