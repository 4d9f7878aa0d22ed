// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// A Source is a version of the repository.
type Source string

// The sources.
const (
	Today Source = "today"
	// Release is the commit that hack/release.sh names.
	Release Source = "release"
)

var release = sync.OnceValues(func() (string, error) {
	return Output(context.Background(), Root(), nil, filepath.Join(Root(), "hack", "release.sh"))
})

// MissingRelease says why, if this copy of the repository lacks the release's commit.
func MissingRelease() error {
	_, err := release()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 3 {
		return err
	}
	return nil
}

func (s Source) dir(t T) string {
	t.Helper()
	if s == Today {
		return Root()
	}
	dir, err := release()
	Check(t, err)
	return dir
}

// BuildSample builds one source's sample controller, with its generated code,
// against another's library. It has the race detector if this process has.
func BuildSample(t T, sample, library Source) string {
	t.Helper()
	module, name := filepath.Join(sample.dir(t), "test"), "sample"
	var flags []string
	if sample != Today || library != Today {
		name += "-" + string(sample) + "-on-" + string(library)
		flags = append(flags, "-buildvcs=false", "-mod=mod", "-modfile="+replaced(t, module, library.dir(t)))
	}
	if library == Release {
		flags = append(flags, "-tags=release")
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		name, flags = name+"-race", append(flags, "-race")
	}
	return Build(t, module, "./sample/cmd/controller", name, flags...)
}

// replaced returns a copy of a module's go.mod that takes the library from another folder.
func replaced(t T, module, library string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(module, name))
		Check(t, err)
		Check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	_, err := Output(t.Context(), dir, nil, "go", "mod", "edit", "-replace", "github.com/knshard/knshard="+library)
	Check(t, err)
	return filepath.Join(dir, "go.mod")
}

// sampleProgram is today's sample. KNSHARD_LIBRARY=release builds it against
// the release, to show that a new test fails there.
func sampleProgram(t T) string {
	t.Helper()
	if Source(os.Getenv("KNSHARD_LIBRARY")) == Release {
		return BuildSample(t, Today, Release)
	}
	return BuildSample(t, Today, Today)
}
