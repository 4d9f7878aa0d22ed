// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adopter

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// requirements returns the versions in a go.mod, Go's among them.
func requirements(t *testing.T, dir string) map[string]string {
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	rig.Check(t, err)
	file, err := modfile.Parse("go.mod", text, nil)
	rig.Check(t, err)
	versions := map[string]string{"go": file.Go.Version}
	for _, r := range file.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions
}

func TestTektonKeepsItsVersions(t *testing.T) {
	source := tekton.Source(t)
	m := &module{t: t, dir: t.TempDir(), env: []string{"GOWORK=off"}}
	rig.Check(t, os.CopyFS(m.dir, os.DirFS(source)))
	m.getFromGit(library)
	m.write(filepath.Join("cmd", "controller", "sharded.go"), `package main

import (
	_ "`+library+`/injection/informers/factory"
	_ "`+library+`/injection/informers/filtered"
	_ "`+library+`/reconciler/bucket"
)
`)
	// This adds to go.mod whatever the imports need.
	m.run("go", "list", "-mod=mod", "-deps", "./cmd/controller")

	before, after, example := requirements(t, source), requirements(t, m.dir), requirements(t, filepath.Join(rig.Root(), "examples", "tekton"))
	for path, version := range after {
		if path != library && version != before[path] {
			t.Errorf("knshard changes %s from %q to %q", path, before[path], version)
		}
	}
	for path, version := range before {
		if used, ok := example[path]; ok && used != version {
			t.Errorf("examples/tekton has %s %s, and Tekton %s", path, used, version)
		}
	}
	if after[library] == "" || before["k8s.io/client-go"] == "" {
		t.Errorf("compared %v with %v", before, after)
	}
}
