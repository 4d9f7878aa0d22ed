// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adopter

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestREADMEOperatorFromGit(t *testing.T) {
	stock, sharded := sides(blocks(t, "README.md", "diff")[1])
	const file = "main.go"
	whole := read(t, "test/adopter/testdata/operator/"+file)
	if !strings.Contains(whole, stock) {
		t.Fatalf("the README's diff is not of %s", file)
	}
	m := &module{t: t, dir: t.TempDir(), env: []string{"GOWORK=off"}}
	m.run("go", "mod", "init", "example.com/operator")
	m.run("go", "mod", "edit", "-require", "sigs.k8s.io/controller-runtime@v0.25.3")
	m.write(file, whole)
	m.run("go", "mod", "tidy")
	m.run("go", "build", "-o", "stock")

	m.getFromGit(library + "/ctrlshard")
	m.write(file, strings.Replace(whole, stock, sharded, 1))
	m.run("go", "mod", "tidy")
	m.run("go", "build", "-o", "sharded")
	paths := func(program string) (paths []string) {
		for _, linked := range m.linked(program) {
			path, _, _ := strings.Cut(linked, "@")
			paths = append(paths, path)
		}
		return paths
	}
	if diff := cmp.Diff(paths("stock"), paths("sharded")); diff != "" || len(paths("stock")) == 0 {
		t.Errorf("linked modules (-stock +sharded):\n%s", diff)
	}
	if _, required := requirements(t, m.dir)["knative.dev/pkg"]; required {
		t.Error("its go.mod has gained knative")
	}
	greetsEveryNamespace(t, filepath.Join(m.dir, "sharded"))
}
