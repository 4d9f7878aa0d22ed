// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package generator tests injection-gen-shard as a command.
package generator

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/test/internal/rig"
)

const sample = "github.com/knshard/knshard/test/sample"

// generate runs the generator for the sample, with some flags changed. An empty value leaves its flag out.
func generate(t *testing.T, dir string, changes map[string]string) error {
	flags := map[string]string{
		"input-dirs":                          sample + "/apis/fleet/v1alpha1," + sample + "/apis/sample/v1",
		"versioned-clientset-package":         sample + "/client/clientset/versioned",
		"external-versions-informers-package": sample + "/client/informers/externalversions",
		"injection-package":                   sample + "/client/injection",
		"output-package":                      sample + "/client/sharded",
		"output-dir":                          dir,
		"go-header-file":                      filepath.Join(rig.Root(), "hack", "boilerplate.go.txt"),
	}
	maps.Copy(flags, changes)
	args := []string{"tool", "injection-gen-shard"}
	for name, value := range flags {
		if value != "" {
			args = append(args, "--"+name+"="+value)
		}
	}
	_, err := rig.Output(t.Context(), filepath.Join(rig.Root(), "test"), nil, "go", args...)
	if err != nil {
		// The first line repeats the flags.
		_, message, _ := strings.Cut(err.Error(), "\n")
		return errors.New(message)
	}
	return nil
}

func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	rig.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	}))
	return files
}

func TestOutputDoesNotDependOnHowItIsAskedFor(t *testing.T) {
	dir := t.TempDir()
	rig.Check(t, generate(t, dir, map[string]string{
		"input-dirs":                sample + "/apis/sample/v1/, ./sample/apis/fleet/...,knative.dev/pkg/apis/duck/v1,",
		"injection-package":         sample + "/client/injection/",
		"listers-package":           sample + "/client/listers",
		"force-genreconciler-kinds": "Widget",
		"plural-exceptions":         "Endpoints:Endpoints",
		"v":                         "0",
	}))
	if diff := cmp.Diff(readTree(t, filepath.Join(rig.Root(), "test", "sample", "client", "sharded")), readTree(t, dir)); diff != "" {
		t.Errorf("output (-committed +got):\n%s", diff)
	}
}

func TestErrorsNameTheFlagAndLeaveNoOutput(t *testing.T) {
	for _, tc := range []struct{ flag, value string }{
		{"input-dirs", ""},
		{"input-dirs", sample + "/apis/absent/v1"},
		{"input-dirs", sample + "/journal"},
		{"input-dirs", "k8s.io/api/apps/v1"},
		{"versioned-clientset-package", ""},
		{"versioned-clientset-package", sample + "/absent"},
		{"versioned-clientset-package", sample + "/journal"},
		{"external-versions-informers-package", sample + "/absent"},
		{"external-versions-informers-package", "k8s.io/client-go/informers"},
		{"injection-package", ""},
		{"injection-package", sample + "/client"},
		{"injection-package", "knative.dev/pkg/client/injection/kube"},
		{"output-package", "not a path"},
		{"output-package", sample + "/client/injection"},
		{"output-dir", ""},
		{"go-header-file", "absent.txt"},
		{"go-header-file", "go.mod"},
	} {
		t.Run(tc.flag+"="+tc.value, func(t *testing.T) {
			dir := t.TempDir()
			err := generate(t, dir, map[string]string{tc.flag: tc.value})
			if err == nil || !strings.Contains(err.Error(), "--"+tc.flag) || len(readTree(t, dir)) > 0 {
				t.Errorf("got error %v and %d files", err, len(readTree(t, dir)))
			}
		})
	}
}

func TestAnotherProgramsFilesAreKept(t *testing.T) {
	dir := t.TempDir()
	rig.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(rig.Root(), "test", "sample", "client", "injection"))))
	before := readTree(t, dir)
	if err := generate(t, dir, nil); err == nil || !strings.Contains(err.Error(), "--output-dir") || !maps.Equal(before, readTree(t, dir)) {
		t.Errorf("generating into injection-gen's folder: %v; want an error, and no change", err)
	}
}
