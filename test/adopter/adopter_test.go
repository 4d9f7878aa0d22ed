// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adopter

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
)

var compat = flag.Bool("compat", false, "Also build against other releases of client-go, and a public clientset.")

// readmeMain returns the program in the README's diff, before and after it.
func readmeMain(t *testing.T) (before, after string) {
	return sides(blocks(t, "README.md", "diff")[0])
}

// registersAnInformer is what a program does for one that was generated with --disable-informer-init.
const registersAnInformer = `package main

import (
	"example.com/app/informers/certs/v1/certificate"
	"knative.dev/pkg/injection"
)

func init() { injection.Default.RegisterInformer(certificate.WithInformer) }
`

func TestREADMEProgramFromGit(t *testing.T) {
	stock, sharded := readmeMain(t)
	m := newModule(t)
	rig.Check(t, os.Rename(filepath.Join(m.dir, "reconciler", "reconciler_test.go"), filepath.Join(m.dir, "later")))
	m.write("main.go", stock)
	m.run("go", "mod", "tidy")
	m.run("go", "build", "-o", "stock")

	m.getFromGit(library)
	m.write("main.go", sharded)
	rig.Check(t, os.Rename(filepath.Join(m.dir, "later"), filepath.Join(m.dir, "reconciler", "reconciler_test.go")))
	m.run("go", "mod", "tidy")
	m.run("go", "build", "-o", "sharded")
	m.run("go", "test", "./reconciler", library+"/injection/informers/factory/fake")
	if diff := cmp.Diff(m.linked("stock"), m.linked("sharded")); diff != "" || len(m.linked("stock")) == 0 {
		t.Errorf("linked modules (-stock +sharded):\n%s", diff)
	}

	// Only sharedmain's probes stand in the way of two replicas on one machine: their port is fixed.
	m.write("main.go", strings.Replace(sharded, "signals.NewContext()", "sharedmain.WithHealthProbesDisabled(signals.NewContext())", 1))
	m.write("unsharded.go", registersAnInformer)
	m.run("go", "build", "-o", "sharded")
	a := greetsEveryNamespace(t, filepath.Join(m.dir, "sharded"))
	a.WaitForLog(`"sharded":["configmaps"],"whole":["example.com/app/informers/certs/v1/certificate"]`)
}

// greetsEveryNamespace runs two replicas of a program, and returns the one that it has stopped.
func greetsEveryNamespace(t *testing.T, program string) *rig.Replica {
	c := rig.Start(t, rig.Options{})
	namespaces := rig.Tenants(20)
	c.CreateNamespaces(namespaces...)
	for _, namespace := range namespaces {
		_, err := c.Kube.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "x"}}, metav1.CreateOptions{})
		rig.Check(t, err)
	}
	a, b := c.Run("a", program), c.Run("b", program)
	a.WaitForLog("Hello, tenant-")
	b.WaitForLog("Hello, tenant-")
	a.Stop()
	for _, namespace := range namespaces {
		b.WaitForLog("Hello, " + namespace + "/x")
	}
	return a
}

func TestForgottenImportIsRefused(t *testing.T) {
	_, sharded := readmeMain(t)
	m := newModule(t)
	m.useCheckout()
	m.write("main.go", strings.Replace(sharded, `_ "`+library+`/injection/informers/factory"`, "", 1))
	m.run("go", "mod", "tidy")
	m.run("go", "build", "-o", "app")
	r := rig.Start(t, rig.Options{}).Run("app", filepath.Join(m.dir, "app"))
	if r.Wait() == 0 || !strings.Contains(r.Log(), "no sharded informer factory is imported") {
		t.Error("it was not refused")
	}
}

func TestOtherClientGoReleases(t *testing.T) {
	if !*compat {
		t.Skip(`"make compat" runs this`)
	}
	for _, release := range []struct{ version, toolchain string }{{"v0.36.5", "local"}, {"v0.37.2", "local"}, {"v0.38.0", "go1.27.3"}} {
		t.Run(release.version, func(t *testing.T) {
			_, sharded := readmeMain(t)
			m := newModule(t)
			m.env = append(m.env, "GOTOOLCHAIN="+release.toolchain, "GOFLAGS=-mod=mod -buildvcs=false")
			m.useCheckout()
			m.write("main.go", sharded)
			for _, name := range []string{"api", "apimachinery", "client-go", "apiextensions-apiserver"} {
				m.run("go", "mod", "edit", "-require", "k8s.io/"+name+"@"+release.version)
			}
			m.run("go", "mod", "tidy")
			m.run("go", "build", "-o", "app")
			if got := m.run("go", "list", "-m", "-f", "{{.Version}}", "k8s.io/client-go"); got != release.version {
				t.Fatalf("built against client-go %s", got)
			}
			t.Log(m.run("go", "test", "./reconciler", library+"/internal/cache/shardcache", library+"/injection/..."))
		})
	}
}

// cert-manager's clientset has two groups, and a cluster-scoped type.
func TestGeneratorOnCertManager(t *testing.T) {
	if !*compat {
		t.Skip(`"make compat" runs this`)
	}
	const pkg = "github.com/cert-manager/cert-manager/pkg"
	m := newModule(t)
	m.useCheckout()
	m.write("deps.go", `package app; import (_ "`+pkg+`/client/informers/externalversions"; _ "`+pkg+`/client/clientset/versioned/fake")`)
	m.run("go", "mod", "edit", "-require", "github.com/cert-manager/cert-manager@v1.21.3",
		"-tool", library+"/cmd/injection-gen-shard", "-tool", "knative.dev/pkg/codegen/cmd/injection-gen")
	m.run("go", "mod", "tidy")
	generate := func(tool, output string, more ...string) {
		m.run("go", append([]string{"tool", tool,
			"--input-dirs", pkg + "/apis/acme/v1," + pkg + "/apis/certmanager/v1",
			"--versioned-clientset-package", pkg + "/client/clientset/versioned",
			"--external-versions-informers-package", pkg + "/client/informers/externalversions",
			"--listers-package", pkg + "/client/listers",
			"--output-package", "example.com/app/" + output, "--output-dir", output,
		}, more...)...)
		m.run("go", "mod", "tidy")
	}
	generate("injection-gen", "injection")
	generate("injection-gen-shard", "sharded", "--injection-package", "example.com/app/injection")
	m.run("go", "build", "./sharded/...")
	if packages := strings.Fields(m.run("go", "list", "./sharded/...")); len(packages) != 5 {
		t.Errorf("generated %v, want five packages", packages)
	}
}
