// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// run returns what a controller prints before it exits. Its server is a closed port on loopback.
func run(t *testing.T, sharded bool, env []string, args ...string) (output string, err error) {
	cmd := exec.CommandContext(t.Context(), tekton.Program(t, sharded), append([]string{"-server=http://127.0.0.1:" + rig.FreePort(t)}, args...)...)
	cmd.Env = append([]string{"KUBECONFIG=" + os.DevNull}, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// help returns each flag's type and default.
func help(t *testing.T, sharded bool, env []string) map[string]string {
	out, err := run(t, sharded, env, "-help")
	rig.Check(t, err)
	flags, stated := map[string]string{}, regexp.MustCompile(`\(default .*\)$`)
	for _, entry := range strings.Split(strings.TrimSpace(out), "\n  -")[1:] {
		heading, _, _ := strings.Cut(entry, "\n")
		name, kind, _ := strings.Cut(heading, " ")
		flags[name] = kind + stated.FindString(entry)
	}
	return flags
}

func TestFlagsAreTheReleases(t *testing.T) {
	t.Parallel()
	for _, env := range [][]string{nil, {"THREADS_PER_CONTROLLER=7", "KUBE_API_QPS=12.5", "KUBE_API_BURST=33"}} {
		want, got := help(t, false, env), help(t, true, env)
		if want["resync-period"] != "duration(default 10h0m0s)" {
			t.Fatalf("cannot read the release's help: %v", want)
		}
		for _, own := range []string{"sharded", "shard-key", "drain-limit", "memory-limit", "strict-reads", "probes"} {
			if _, ok := got[own]; !ok {
				t.Errorf("there is no -%s", own)
			}
			delete(got, own)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q, flags (-release +sharded):\n%s", env, diff)
		}
	}
}

// Any other variable is read by a package that the two programs share.
func TestVariablesAreTheReleases(t *testing.T) {
	t.Parallel()
	variables := func(dir string) (names []string) {
		files, err := filepath.Glob(filepath.Join(dir, "*.go"))
		rig.Check(t, err)
		for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			source, err := os.ReadFile(file)
			rig.Check(t, err)
			for _, m := range regexp.MustCompile(`os\.(?:Getenv|LookupEnv)\((.*?)\)`).FindAllSubmatch(source, -1) {
				names = append(names, string(m[1]))
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	want := variables(filepath.Join(tekton.Source(t), "cmd", "controller"))
	want = slices.Sorted(slices.Values(append(want, `"TEKTON_RELEASE"`)))
	if diff := cmp.Diff(want, variables(filepath.Join(rig.Root(), "examples", "tekton"))); diff != "" || len(want) == 1 {
		t.Errorf("variables (-release +sharded):\n%s", diff)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		sharded   bool
		env, args []string
		want      string
	}{
		{true, []string{"THREADS_PER_CONTROLLER=many"}, nil, "THREADS_PER_CONTROLLER must be a whole number"},
		{true, nil, []string{"-shard-key=uid"}, "use namespace or owner"},
		{true, nil, []string{"-shard-key=owner", "-disable-ha"}, "remove one of the two flags"},
		{true, []string{"TEKTON_RELEASE=v1.15.0"}, nil, `is built from Tekton Pipelines ` + tekton.Version(t) + `, but TEKTON_RELEASE says that "v1.15.0" is installed`},
		{true, nil, []string{"-memory-limit=2GB"}, "quantities must match"},
		{true, nil, nil, "entrypoint-image"},
		// The overlay relies on this.
		{false, nil, []string{"-shard-key=namespace"}, "not defined: -shard-key"},
	} {
		if out, err := run(t, tc.sharded, tc.env, tc.args...); err == nil || !strings.Contains(out, tc.want) {
			t.Errorf("%q %q: got %v and %.300q, want a refusal with %q", tc.env, tc.args, err, out, tc.want)
		}
	}
}

func TestReleaseSettingsTakeEffect(t *testing.T) {
	t.Parallel()
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 2)
	for _, tc := range []struct {
		name string
		args []string
		logs []string
	}{
		{"defaults", nil, []string{"has 2 workers for each controller, and may make 20 requests a second in bursts of 20", "admitting their keys"}},
		{"without-ha", []string{"-disable-ha", "THREADS_PER_CONTROLLER=5", "-kube-api-qps", "50", "-kube-api-burst=60"}, []string{
			"has 5 workers for each controller, and may make 100 requests a second in bursts of 120", "Sharding is off", "Started workers",
		}},
	} {
		// The release's manifests have no -shard-key.
		p := c.Pod(c.Release.Edit(t, useShardedImage), tc.name, tc.args...).WaitReady()
		for _, text := range tc.logs {
			p.WaitForLog(text)
		}
		p.Stop()
	}

	// These are as Tekton's operator passes them.
	c.Controller("scoped", "-disable-ha=false", "-threads-per-controller=4", "-resync-period=1h", "-namespace="+c.Namespaces[1])
	c.Submit(0, 2, "sequential")
	if outcomes := c.WaitEnded(1); outcomes["sequential-0"] != (tekton.Outcome{}) || outcomes["sequential-1"].Reason != "Succeeded" {
		t.Errorf("got %v, want only the run in %s to have started", outcomes, c.Namespaces[1])
	}
}
