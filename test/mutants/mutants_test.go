// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package mutants shows that the safety tests can fail. Each mutant breaks the
// code in a build overlay, so that none of the breakage ships, and runs the
// test that must catch it.
package mutants

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knshard/knshard/test/internal/rig"
)

var all = flag.Bool("all", false, "Run every mutant, and not only the protocol's shortcuts.")

type edit struct {
	file, old, new string
}

type mutant struct {
	edits []edit
	// pkg and test say what to run, and want is part of how it must fail.
	pkg, test, want string
}

// apply returns the text of each file that the edits change.
func apply(t *testing.T, edits []edit) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(rig.Root(), e.file)
		if _, read := texts[path]; !read {
			text, err := os.ReadFile(path)
			rig.Check(t, err)
			texts[path] = string(text)
		}
		if n := strings.Count(texts[path], e.old); n != 1 {
			t.Fatalf("%s has %d places with %q: update this mutant", e.file, n, e.old)
		}
		texts[path] = strings.Replace(texts[path], e.old, e.new, 1)
	}
	return texts
}

func (m mutant) run(t *testing.T) {
	dir, overlay := t.TempDir(), map[string]string{}
	for path, text := range apply(t, m.edits) {
		overlay[path] = filepath.Join(dir, filepath.Base(path))
		rig.Check(t, os.WriteFile(overlay[path], []byte(text), 0o600))
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	rig.Check(t, err)
	path := filepath.Join(dir, "overlay.json")
	rig.Check(t, os.WriteFile(path, text, 0o600))

	// GOFLAGS also reaches the builds of replicas.
	env := []string{"GOFLAGS=-buildvcs=false -overlay=" + path, "KNSHARD_BIN=" + dir}
	out, err := rig.Output(t.Context(), filepath.Join(rig.Root(), m.pkg), env, "go", "test", "-vet=off", "-failfast", "-run", m.test)
	_, after, caught := strings.Cut(out, m.want)
	if err == nil || !caught {
		t.Fatalf("%s did not fail with %q: %v\n%.3000s", m.test, m.want, err, out)
	}
	line, _, _ := strings.Cut(after, "\n")
	t.Logf("caught: %s%.150s", m.want, line)
}

func TestProtocolShortcuts(t *testing.T) {
	for name, edits := range shortcuts {
		t.Run(name, mutant{edits, simulation, "TestShortcut/^" + name + "$", "two owners"}.run)
	}
}

// Without -all, this checks only that each mutant still fits the code.
func TestOtherMutants(t *testing.T) {
	for group, mutants := range map[string]map[string]mutant{
		"unit": unitMutants, "reads": readMutants, "caches": cacheMutants, "namespaces": namespaceMutants, "operators": operatorMutants,
		"operating": operatingMutants, "e2e": endToEndMutants,
	} {
		for name, m := range mutants {
			t.Run(group+"/"+name, func(t *testing.T) {
				if *all {
					m.run(t)
				} else {
					apply(t, m.edits)
				}
			})
		}
	}
}
