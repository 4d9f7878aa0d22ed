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

// BuildSample builds a source's sample controller.
func BuildSample(t T, source Source) string {
	t.Helper()
	if source == Today {
		return buildSample(t, Today, "sample")
	}
	return buildSample(t, Release, "sample-release", "-buildvcs=false")
}

// BuildUpgradedSample builds the release's sample controller, with its generated code, against today's library.
func BuildUpgradedSample(t T) string {
	t.Helper()
	modfile := editedModfile(t, filepath.Join(Release.dir(t), "test"), "-replace=github.com/knshard/knshard="+Root())
	return buildSample(t, Release, "sample-upgraded", "-buildvcs=false", "-mod=mod", "-modfile="+modfile)
}

func buildSample(t T, source Source, name string, flags ...string) string {
	t.Helper()
	return buildLikeThis(t, filepath.Join(source.dir(t), "test"), "./sample/cmd/controller", name, flags...)
}

// buildLikeThis adds the race detector if this process has it.
func buildLikeThis(t T, module, pkg, name string, flags ...string) string {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		name += "-race"
		flags = append(flags, "-race")
	}
	return Build(t, module, pkg, name, flags...)
}

// editedModfile returns a copy of a module's go.mod, after "go mod edit" with some flags.
func editedModfile(t T, module string, edits ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(module, name))
		Check(t, err)
		Check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	_, err := Output(t.Context(), dir, nil, "go", append([]string{"mod", "edit"}, edits...)...)
	Check(t, err)
	return filepath.Join(dir, "go.mod")
}

// sampleProgram is today's sample. KNSHARD_LIBRARY=release runs the
// release's in its place, to show that a new test fails there.
func sampleProgram(t T) string {
	t.Helper()
	if Source(os.Getenv("KNSHARD_LIBRARY")) == Release {
		return BuildSample(t, Release)
	}
	return BuildSample(t, Today)
}
