// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package dist tests the release configuration. "make test-dist" runs it.
package dist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestPluginRunsFromItsArchive(t *testing.T) {
	const tag = "v0.99.0"
	clone, installed := t.TempDir(), t.TempDir()
	run := func(env []string, name string, args ...string) string {
		out, err := rig.Output(t.Context(), clone, env, name, args...)
		rig.Check(t, err)
		return out
	}
	run(nil, "git", "clone", rig.Root(), ".")
	run(nil, "git", "tag", tag)
	run(nil, "make", "dist")

	var manifest struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Version   string
			Platforms []struct {
				URI, SHA256, Bin string
				Selector         metav1.LabelSelector
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(clone, "bin/dist/krew/shard.yaml"))
	rig.Check(t, err)
	rig.Check(t, yaml.Unmarshal(text, &manifest))
	got := map[string]string{manifest.Metadata.Name: manifest.Spec.Version}
	for _, p := range manifest.Spec.Platforms {
		archive := filepath.Join(clone, "bin/dist", path.Base(p.URI))
		data, err := os.ReadFile(archive)
		rig.Check(t, err)
		if fmt.Sprintf("%x", sha256.Sum256(data)) != p.SHA256 || !strings.HasPrefix(p.URI, "https://github.com/knshard/knshard/releases/download/"+tag+"/") {
			t.Errorf("%s has another sum, or is not of the release", p.URI)
		}
		platform := p.Selector.MatchLabels["os"] + "/" + p.Selector.MatchLabels["arch"]
		got[platform] = p.Bin
		if platform == runtime.GOOS+"/"+runtime.GOARCH {
			run(nil, "tar", "-xf", archive, "-C", installed)
		}
	}
	const bin = "kubectl-shard"
	want := map[string]string{"shard": tag, "linux/amd64": bin, "linux/arm64": bin, "darwin/amd64": bin, "darwin/arm64": bin, "windows/amd64": bin + ".exe"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the krew manifest (-want +got):\n%s", diff)
	}
	_, err = os.Stat(filepath.Join(installed, "LICENSE"))
	rig.Check(t, err)
	if out := run([]string{"PATH=" + installed, "KUBECONFIG=" + os.DevNull}, rig.Tool(t, "kubectl"), "shard", "version"); !strings.HasPrefix(out, bin+" "+tag+",") {
		t.Errorf("the plugin says %q", out)
	}
}
