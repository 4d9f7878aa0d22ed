// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/knshard/knshard/test/internal/rig"
)

// overlayDir is the overlay's folder in the repository.
const overlayDir = module + "/deploy"

// Checkout returns a folder with the repository's manifests, and m as the overlay's release.yaml.
// The edits are pairs of old and new text, for what a user changes in its kustomization.yaml.
func (m Manifests) Checkout(t rig.T, edits ...string) string {
	t.Helper()
	root := t.TempDir()
	for _, dir := range []string{overlayDir, "config"} {
		rig.Check(t, os.CopyFS(filepath.Join(root, dir), os.DirFS(filepath.Join(rig.Root(), dir))))
	}
	rig.Check(t, os.WriteFile(filepath.Join(root, overlayDir, "release.yaml"), m.YAML(t), 0o600))
	file := filepath.Join(root, overlayDir, "kustomization.yaml")
	settings, err := os.ReadFile(file)
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(file, []byte(strings.NewReplacer(edits...).Replace(string(settings))), 0o600))
	return root
}

// kustomizing guards the schema, which kustomize keeps in a global.
var kustomizing sync.Mutex

// TryOverlay renders the overlay of such a checkout.
func (m Manifests) TryOverlay(t rig.T, edits ...string) (Manifests, error) {
	t.Helper()
	dir := filepath.Join(m.Checkout(t, edits...), overlayDir)
	kustomizing.Lock()
	defer kustomizing.Unlock()
	rendered, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	text, err := rendered.AsYaml()
	return rig.Decode(t, text), err
}

// Overlay is TryOverlay where that must succeed.
func (m Manifests) Overlay(t rig.T, edits ...string) Manifests {
	t.Helper()
	rendered, err := m.TryOverlay(t, edits...)
	rig.Check(t, err)
	return rendered
}

// RemoveOverlay deletes what the overlay has added, and applies the stock controller.
func (c *Cluster) RemoveOverlay(sharded, stock Manifests) {
	c.T.Helper()
	rig.Check(c.T, c.Delete(slices.DeleteFunc(slices.Clone(sharded), func(obj *unstructured.Unstructured) bool {
		return obj.GetLabels()["knshard.github.io/overlay"] == ""
	})...))
	rig.Eventually(c.T, "the way back is open", func() error { return c.Apply(stock.Workload()) })
}
