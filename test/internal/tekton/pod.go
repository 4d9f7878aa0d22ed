// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/knshard/knshard/test/internal/rig"
)

// Program builds Tekton's own controller, or the sharded one.
func Program(t rig.T, sharded bool) string {
	t.Helper()
	if sharded {
		return rig.Build(t, module, ".", "tekton")
	}
	return rig.Build(t, module, "github.com/tektoncd/pipeline/cmd/controller", "tekton-release")
}

// Pod is a controller's process.
type Pod struct {
	*rig.Replica
	Sharded     bool
	MetricsPort string

	t    rig.T
	port string
}

// Pod does a kubelet's part for the controller in m: it runs the program of its
// image, with its arguments, environment and ServiceAccount, and then with more.
func (c *Cluster) Pod(m Manifests, name string, more ...string) *Pod {
	c.T.Helper()
	pod := c.admit(name, m.Template(c.T))
	return c.run(pod, c.ServiceAccount(pod.Spec.ServiceAccountName), more...)
}

func (c *Cluster) run(pod *corev1.Pod, kubeconfig string, more ...string) *Pod {
	c.T.Helper()
	container := pod.Spec.Containers[0]
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID)}
	for key, value := range pod.Labels {
		fields["metadata.labels['"+key+"']"] = value
	}
	var env []string
	for _, v := range container.Env {
		if v.ValueFrom != nil {
			v.Value = fields[v.ValueFrom.FieldRef.FieldPath]
		}
		env = append(env, v.Name+"="+v.Value)
	}
	// Processes share one network, where pods would each have their own.
	p := &Pod{t: c.T, port: rig.FreePort(c.T), MetricsPort: rig.FreePort(c.T), Sharded: c.isSharded(pod)}
	env = append(env, "KUBECONFIG="+kubeconfig, "PROBES_PORT="+p.port, "METRICS_PROMETHEUS_HOST=127.0.0.1", "METRICS_PROMETHEUS_PORT="+p.MetricsPort)
	p.Replica = c.Run(pod.Name, Program(c.T, p.Sharded), slices.Concat(container.Args, env, more)...)
	return p
}

func (c *Cluster) isSharded(pod *corev1.Pod) bool {
	return pod.Spec.Containers[0].Image != c.Release.Template(c.T).Spec.Containers[0].Image
}

// brisk raises the rate limit to 200 requests a second, since the controller doubles it.
var brisk = []string{"--kube-api-qps=100", "--kube-api-burst=100"}

// Controller starts a replica of the sharded controller, which stops if it has to borrow.
// Under the owner key it may: a nested run looks up its ancestors.
func (c *Cluster) Controller(name string, args ...string) *rig.Replica {
	c.T.Helper()
	strict := fmt.Sprint("--strict-reads=", !slices.Contains(args, ByOwner))
	return c.Pod(c.Sharded, name, slices.Concat(brisk, []string{strict}, args)...).Replica
}

// ReleaseController starts a replica of Tekton's own controller.
func (c *Cluster) ReleaseController(name string) *rig.Replica {
	c.T.Helper()
	return c.Pod(c.Release, name, brisk...).Replica
}

// Probe returns nil if a probe of the path would pass.
func (p *Pod) Probe(path string) error {
	status, body, err := rig.Get(p.t.Context(), "http://127.0.0.1:"+p.port+path)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("status %d: %s", status, body)
	}
	return err
}

// WaitReady waits for the readiness probe.
func (p *Pod) WaitReady() *Pod {
	p.t.Helper()
	rig.Eventually(p.t, p.Name+" is ready", func() error {
		if !p.Running() {
			p.t.Fatalf("%s has exited", p.Name)
		}
		return p.Probe("/readiness")
	})
	return p
}
