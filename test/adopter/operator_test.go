// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adopter

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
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

	c := rig.Start(t, rig.Options{})
	namespaces := rig.Tenants(20)
	c.CreateNamespaces(namespaces...)
	for _, namespace := range namespaces {
		_, err := c.Kube.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	a, b := c.Run("a", filepath.Join(m.dir, "sharded")), c.Run("b", filepath.Join(m.dir, "sharded"))
	a.WaitForLog("Hello, tenant-")
	b.WaitForLog("Hello, tenant-")
	a.Stop()
	for _, namespace := range namespaces {
		b.WaitForLog("Hello, " + namespace + "/x")
	}
}
