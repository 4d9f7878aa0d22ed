// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/internal/pure/table"
	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// plugin runs kubectl-shard against one cluster.
type plugin struct {
	t                         *testing.T
	program, kubeconfig, home string
}

func newPlugin(t *testing.T, c *rig.Cluster) plugin {
	return plugin{t, rig.Build(t, ".", "./cmd/kubectl-shard", "kubectl-shard"), c.Kubeconfig, t.TempDir()}
}

func (p plugin) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.program, args...)
	cmd.Env = []string{"KUBECONFIG=" + p.kubeconfig, "HOME=" + p.home}
	return cmd
}

func (p plugin) run(args ...string) (stdout, stderr string, err error) {
	cmd := p.command(p.t.Context(), args...)
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (p plugin) output(args ...string) string {
	p.t.Helper()
	out, stderr, err := p.run(args...)
	if err != nil {
		p.t.Fatalf("%v: %v: %s", args, err, stderr)
	}
	return out
}

func (p plugin) fails(want string, args ...string) {
	p.t.Helper()
	out, stderr, err := p.run(args...)
	if err == nil || out != "" || !strings.Contains(stderr, want) || strings.Count(stderr, "\n") != 1 {
		p.t.Errorf("%v: %v, with output %q and message %q; want one line with %q", args, err, out, stderr, want)
	}
}

// shows waits until the status has all of the texts.
func (p plugin) shows(texts ...string) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprint("the status shows ", texts), func() error {
		status := p.output("status", inSystem)
		for _, text := range texts {
			if !strings.Contains(status, text) {
				return fmt.Errorf("it is:\n%s", status)
			}
		}
		return nil
	})
}

const inSystem = "--namespace=" + rig.SystemNamespace

func TestPluginShowsOwnersAndRecovery(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 3)
	p := newPlugin(t, s.Cluster)
	namespace, _, _ := strings.Cut(s.keysOf(s.victim)[0], "/")
	bucket, _, err := s.Bucket(s.victim.Name)
	rig.Check(t, err)
	if got := p.output("which", namespace, inSystem, "-o", "name"); got != bucket.Name+"\n" {
		t.Errorf("which %s = %q, but %s has it", namespace, got, bucket.Name)
	}
	if status := p.output("status", inSystem, "-o", "wide"); strings.Count(status, "Active") != 3 || strings.Count(status, " range ") != 3 {
		t.Errorf("status:\n%s", status)
	}

	log, err := os.Create(filepath.Join(t.TempDir(), "watch"))
	rig.Check(t, err)
	defer log.Close()
	watch := p.command(t.Context(), "status", inSystem, "--watch")
	watch.Stdout = log
	rig.Check(t, watch.Start())
	shows := func(texts ...string) {
		rig.Eventually(t, fmt.Sprint("the watch shows ", texts), func() error {
			data, err := os.ReadFile(log.Name())
			rest, found := string(data), err == nil
			for i := 0; found && i < len(texts); i++ {
				_, rest, found = strings.Cut(rest, texts[i])
			}
			return equal(found, true)
		})
	}
	shows("Every row is owned")
	// With the others frozen, the dead replica's rows stay unowned for long enough to see.
	s.victim.Kill()
	s.Replicas[1].Freeze()
	s.Replicas[2].Freeze()
	shows("Unowned: ", "tenant-0", "a has stopped renewing")
	s.Replicas[1].Thaw()
	s.Replicas[2].Thaw()
	shows("a has stopped renewing", "Every row is owned")
	rig.Check(t, watch.Process.Signal(os.Interrupt))
	rig.Check(t, watch.Wait())

	var status struct{ Replicas []struct{ Pod, State string } }
	rig.Eventually(t, "status shows the two that are left", func() error {
		rig.Check(t, yaml.Unmarshal([]byte(p.output("status", inSystem, "-o", "yaml")), &status))
		return equal(fmt.Sprint(status.Replicas), "[{b Active} {c Active}]")
	})
}

func TestPlanPredictsTheShares(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	p := newPlugin(t, c)
	tenants := rig.Tenants(200)
	total := len(c.Populate(tenants, 1, samplev1.WidgetSpec{}))
	for i, namespace := range tenants[:100] {
		for j := range i % 5 {
			rig.Check(t, c.CreateWidget(fmt.Sprintf("%s/more%d", namespace, j), samplev1.WidgetSpec{}))
			total++
		}
	}
	var plan struct {
		Equal, Balanced []struct{ Objects int }
		Counts          []struct{ Bytes float64 }
	}
	rig.Check(t, json.Unmarshal([]byte(p.output("plan", "Widget,widgets.sample.knshard.github.io", "--replicas=4", "-o=json")), &plan))
	if plan.Equal[3].Objects != total {
		t.Errorf("equal ranges give %v, want all %d in the last", plan.Equal, total)
	}
	var predicted []int
	for _, share := range plan.Balanced {
		predicted = append(predicted, share.Objects)
	}

	// The replicas arrive one by one, which is not the way that plan works it out.
	var reached []int
	for i := range 4 {
		c.Leased(fmt.Sprint("replica-", i), "--passive")
		c.WaitLevel(total, c.Replicas...)
	}
	c.WaitQuiet()
	reached = c.WaitLevel(total, c.Replicas...)
	slices.Sort(predicted)
	slices.Sort(reached)
	t.Logf("predicted %v, reached %v", predicted, reached)
	for i := range reached {
		if math.Abs(float64(reached[i]-predicted[i])) > 0.1*float64(predicted[i]) {
			t.Error("that is off by more than a tenth")
		}
	}

	var cached int64
	for _, r := range c.Replicas {
		_, report, err := c.Bucket(r.Name)
		rig.Check(t, err)
		cached += table.Total(report.Load).Bytes
	}
	if ratio := plan.Counts[0].Bytes / float64(cached); ratio < 0.9 || ratio > 2 {
		t.Errorf("the plan has %.2f times the bytes that the replicas do", ratio)
	}

	var fixed []*rig.Replica
	for line := range strings.Lines(p.output("plan", "widgets", "--replicas=2", "-o=name")) {
		fixed = append(fixed, c.Replica("fixed", "--component=fixed", "--passive", "--selector="+line))
	}
	c.WaitLevel(total, fixed...)
}

func TestPluginUnderTheUIDKeyAndItsMessages(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	p := newPlugin(t, c)
	p.fails("no table in namespace", "status", inSystem)

	keys := append(c.Populate([]string{"one"}, 10, samplev1.WidgetSpec{}), c.Populate([]string{"two"}, 1, samplev1.WidgetSpec{})...)
	replicas := []*rig.Replica{c.Leased("a", "--by-uid"), c.Leased("b", "--by-uid")}
	c.WaitResumed(keys, time.Time{}, replicas...)
	c.WaitQuiet()
	for key, holder := range c.WaitExact(replicas...) {
		subject := "widgets/" + key
		if key == "one/w5" {
			subject = "widget/w5"
		}
		if got := p.output("which", subject, inSystem, "-o=json"); !strings.Contains(got, `"pod": "`+holder.Name+`"`) {
			t.Errorf("which %s = %s, want %s", subject, got, holder.Name)
		}
	}
	p.fails("pass RESOURCE/NAME", "which", "one", inSystem)
	p.fails("2 namespaces have", "which", "widgets/w0", inSystem)
	p.fails("no namespace has", "which", "widgets/absent", inSystem)
	p.fails("pass RESOURCE/NAME", "which", "one/w0", inSystem)
	p.fails(`no resource "gadgets"`, "plan", "gadgets", "--replicas=2")
	p.fails("pass --replicas", "plan", "widgets")
	p.fails("no namespace to shard by", "plan", "chassis", "--replicas=2")
	p.fails("use one of wide", "status", "-o", "xml")

	c.Leased("c", "--component=other", "--passive").WaitForLog("Synced rows")
	p.fails("choose one of other, sample", "status", inSystem)
	p.fails("which has other, sample", "status", "third", inSystem)
	p.output("which", "one", "--component=other", inSystem)
	for want, args := range map[string][]string{
		"other\nsample\n": {"status", inSystem, ""},
		"\none\ntwo\n":    {"which", ""},
		"\nwidgets\n":     {"plan", ""},
	} {
		if got := p.output(append([]string{"__complete"}, args...)...); !strings.Contains(got, want) {
			t.Errorf("completing %v gives %q, want %q", args, got, want)
		}
	}

	p.kubeconfig = c.ServiceAccount("nobody")
	p.fails("is forbidden", "status", inSystem)
	p.fails("is forbidden", "plan", "widgets", "--replicas=2")
	p.kubeconfig, p.home = c.WriteKubeconfig(&rest.Config{Host: "https://127.0.0.1:" + rig.FreePort(t), BearerToken: "none"}), t.TempDir()
	p.fails("cannot reach the API server", "status", inSystem)
	p.fails("cannot reach the API server", "plan", "widgets", "--replicas=2")
}
