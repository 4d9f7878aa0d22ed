// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// The timing is shorter than Tekton's, and is that of config/configmaps.yaml.
const leaseDuration = 15 * time.Second

// operator is someone at a shell, who follows docs/tekton.md.
type operator struct {
	*tekton.Cluster
	t    *testing.T
	node *tekton.Node
	env  []string
	// checkout is the shell's folder.
	checkout string
}

// newOperator installs a release with kubectl, and waits for its pods.
func newOperator(t *testing.T, release func(tekton.Manifests) tekton.Manifests) *operator {
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 14)
	c.Release.Find("config-leader-election-controller", "ConfigMap").Object["data"] = map[string]string{
		"lease-duration": leaseDuration.String(), "renew-deadline": "10s", "retry-period": "2s", "buckets": "3",
	}
	rig.Check(t, c.Delete(c.Release.Workload()))
	c.Release = release(c.Release)
	plugin := rig.Build(t, ".", "./cmd/kubectl-shard", "kubectl-shard")
	path := []string{filepath.Dir(rig.Tool(t, "kubectl")), filepath.Dir(plugin), os.Getenv("PATH")}
	o := &operator{
		Cluster: c, t: t, node: c.StartNode(), checkout: c.Release.Checkout(t),
		env: []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + strings.Join(path, string(os.PathListSeparator))},
	}
	o.sh("kubectl apply -f examples/tekton/deploy/release.yaml")
	o.waitRolledOut()
	return o
}

func (o *operator) try(script string) (string, error) {
	return rig.Output(o.t.Context(), o.checkout, o.env, "timeout", "5m", "bash", "-o", "errexit", "-o", "pipefail", "-c", script)
}

func (o *operator) sh(script string) string {
	o.t.Helper()
	out, err := o.try(script)
	if err != nil {
		o.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

// kubectl runs one command in Tekton's namespace. NAME stands for the controller's.
func (o *operator) kubectl(args string) string {
	o.t.Helper()
	return o.sh("kubectl -n " + tekton.System + " " + strings.ReplaceAll(args, "NAME", tekton.Component))
}

func (o *operator) waitRolledOut() {
	o.t.Helper()
	o.kubectl("rollout status " + o.Release.Workload().GetKind() + "/NAME")
}

// guide returns the first commands under a heading.
func (o *operator) guide(heading string) string {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "tekton.md"))
	rig.Check(o.t, err)
	block := regexp.MustCompile("(?s)# " + regexp.QuoteMeta(heading) + "\n.*?```sh\n(.*?)\n```").FindSubmatch(text)
	if block == nil {
		o.t.Fatalf("the guide has no commands under %q", heading)
	}
	return string(block[1])
}

type plan struct {
	Advice struct{ Key, MemoryLimit string }
	Counts []struct {
		Resource       string
		Objects, Bytes int64
	}
}

// takeAdvice makes the plan, and edits the overlay as that says, and in more ways.
func (o *operator) takeAdvice(more ...string) (p plan) {
	o.t.Helper()
	command := o.guide("2. Choose the shard key and the size")
	o.t.Log("\n" + o.sh(command))
	rig.Check(o.t, json.Unmarshal([]byte(o.sh(command+" -o json")), &p))
	o.edit(p, more...)
	return p
}

func (o *operator) edit(p plan, more ...string) {
	o.checkout = o.Release.Checkout(o.t, append(more, "2Gi", p.Advice.MemoryLimit, "-shard-key=namespace", "-shard-key="+p.Advice.Key)...)
}

type status struct {
	Key      string
	Wanted   struct{ Replicas int }
	Replicas []replica
	Unowned  []struct{ Reason string }
}

type replica struct {
	Pod, State, Version string
	Objects, Bytes      float64
}

// waitSharded waits until just n replicas have all the keys.
func (o *operator) waitSharded(n int) (s status) {
	o.t.Helper()
	rig.Eventually(o.t, fmt.Sprint(n, " replicas are active"), func() error {
		out, err := o.try("kubectl shard status --check -o json -n " + tekton.System)
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		s = status{}
		rig.Check(o.t, json.Unmarshal([]byte(out), &s))
		idle := slices.ContainsFunc(s.Replicas, func(r replica) bool { return r.State != "Active" || r.Objects == 0 })
		if idle || len(s.Replicas) != n || len(s.Unowned) > 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	return s
}

func (o *operator) deployment() *appsv1.Deployment {
	d, err := o.Kube.AppsV1().Deployments(tekton.System).Get(o.t.Context(), tekton.Component, metav1.GetOptions{})
	rig.Check(o.t, err)
	return d
}

// processes returns those that there have been, of the sharded controller or of the stock one.
func (o *operator) processes(sharded bool) []tekton.Process {
	return slices.DeleteFunc(o.node.Processes(), func(p tekton.Process) bool { return p.Sharded != sharded })
}

func (o *operator) running() []tekton.Process {
	return slices.DeleteFunc(o.processes(true), func(p tekton.Process) bool { return !p.Running() || !p.Deleted.IsZero() })
}

// step does something while runs are submitted, and waits for those to end.
func (o *operator) step(name string, do func()) {
	o.t.Helper()
	o.t.Logf("%s: the longest wait of a run was %v", name, o.WhileRunning(3*time.Second, do).Round(100*time.Millisecond))
}

// checkOutcome is for the end of a test.
func (o *operator) checkOutcome() {
	o.t.Helper()
	outcomes := o.WaitEnded(0)
	for _, wrong := range tekton.Unexpected(outcomes) {
		o.t.Error(wrong)
	}
	var fullest float64
	for _, p := range o.processes(true) {
		fullest = max(fullest, float64(p.Peak)/float64(p.Limit))
		if p.Deleted.IsZero() && !p.Running() {
			o.t.Errorf("%s has exited by itself", p.Name)
		}
	}
	o.t.Logf("%d PipelineRuns have ended, and the fullest pod took %.0f%% of its limit", len(outcomes), 100*fullest)
	if fullest == 0 || fullest > 1 {
		o.t.Error("that is no limit to run with")
	}
}
