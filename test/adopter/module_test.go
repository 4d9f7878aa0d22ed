// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package adopter uses knshard as others do: from a module outside the
// checkout, with the code that the manual shows.
package adopter

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knshard/knshard/test/internal/rig"
)

const library = "github.com/knshard/knshard"

// module is an adopter's module, in a temporary folder.
type module struct {
	t   *testing.T
	dir string
	env []string
}

// newModule requires the same knative as the tests do, which is newer than the library's, and nothing else yet.
func newModule(t *testing.T) *module {
	m := &module{t: t, dir: t.TempDir(), env: []string{"GOWORK=off"}}
	rig.Check(t, os.CopyFS(m.dir, os.DirFS("testdata/app")))
	knative, err := rig.Output(t.Context(), filepath.Join(rig.Root(), "test"), nil, "go", "list", "-m", "-f", "{{.Path}}@{{.Version}}", "knative.dev/pkg")
	rig.Check(t, err)
	m.run("go", "mod", "init", "example.com/app")
	m.run("go", "mod", "edit", "-require", knative)
	return m
}

func (m *module) run(name string, args ...string) string {
	m.t.Helper()
	out, err := rig.Output(m.t.Context(), m.dir, m.env, name, args...)
	if err != nil {
		m.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func (m *module) write(name, text string) {
	m.t.Helper()
	rig.Check(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600))
}

// useCheckout is the quick way to require the library.
func (m *module) useCheckout() {
	m.run("go", "mod", "edit", "-require", library+"@v0.0.0", "-replace", library+"="+rig.Root())
}

// getFromGit commits a copy of the checkout, and fetches one of its modules with "go get".
func (m *module) getFromGit(path string) {
	repo := &module{t: m.t, dir: m.t.TempDir(), env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	repo.run("git", "init", "--quiet", "--initial-branch=main")
	repo.run("git", "--work-tree", rig.Root(), "add", "--all")
	commitAll := func() {
		repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--all", "--message=Copy")
	}
	repo.run("git", "checkout-index", "--all")
	commitAll()
	// The copy lacks the commit that ctrlshard requires.
	repo.run(filepath.Join(repo.dir, "hack", "pin-core.sh"))
	commitAll()
	commit := repo.run("git", "rev-parse", "HEAD")

	m.env = append(m.env, "GOPRIVATE="+library, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repo.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+library)
	m.run("go", "get", path+"@"+commit)

	// Leave no made-up version in the module cache.
	cache := m.run("go", "env", "GOMODCACHE")
	for _, fetched := range []string{library, path} {
		version := m.run("go", "list", "-m", "-f", "{{.Version}}", fetched)
		m.t.Cleanup(func() {
			paths, _ := filepath.Glob(filepath.Join(cache, "cache", "download", fetched, "@v", version+".*"))
			for _, path := range append(paths, filepath.Join(cache, fetched+"@"+version)) {
				_, _ = rig.Output(context.Background(), cache, nil, "chmod", "-R", "u+w", path)
				_ = os.RemoveAll(path)
			}
		})
	}
}

// linked returns the modules in a program, with their versions.
func (m *module) linked(program string) (modules []string) {
	for line := range strings.Lines(m.run("go", "version", "-m", program)) {
		if fields := strings.Fields(line); fields[0] == "dep" && !strings.HasPrefix(fields[1], library) {
			modules = append(modules, fields[1]+"@"+fields[2])
		}
	}
	return modules
}
