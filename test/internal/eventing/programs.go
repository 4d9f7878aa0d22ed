// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
)

// Program is one of the four, with its replicas.
type Program struct {
	// Deployment is its name in the release.
	Deployment string
	// Pods are the live replicas, oldest first.
	Pods []*Pod

	command, path string
	// component also names the Service of a program that has webhooks.
	component string
	// service is nil if it has none.
	service *balancer
	started int
}

// Pod is a replica's process.
type Pod struct {
	*rig.Replica
	ProfilingPort string
	webhookPort   string
}

// Add starts n more replicas of each program, and waits until they serve.
func (c *Cluster) Add(n int) {
	c.T.Helper()
	for _, p := range c.Programs {
		for range n {
			p.Pods = append(p.Pods, c.startPod(p, c.mode))
		}
	}
	for _, p := range c.Programs {
		for _, pod := range p.Pods {
			pod.WaitForLog("Starting controllers...")
		}
		p.routeTo(p.Pods...)
	}
}

// Replace kills the replicas of a program that has no webhook, and starts n as on a first install.
func (c *Cluster) Replace(p *Program, mode Mode, n int) {
	c.T.Helper()
	for _, pod := range p.Pods {
		pod.Kill()
	}
	for _, l := range c.ListLeases("") {
		if strings.HasPrefix(l.Name, p.component+".") {
			rig.Check(c.T, c.Leases().Delete(c.T.Context(), l.Name, metav1.DeleteOptions{}))
		}
	}
	p.Pods = nil
	for range n {
		p.Pods = append(p.Pods, c.startPod(p, mode))
	}
}

// RemoveOldest ends the oldest replica of each program with end, such as Stop or Kill.
func (c *Cluster) RemoveOldest(end func(*rig.Replica)) {
	c.T.Helper()
	for _, p := range c.Programs {
		oldest := p.Pods[0]
		p.Pods = p.Pods[1:]
		p.routeTo(p.Pods...)
		end(oldest.Replica)
	}
}

// Through calls do while pod alone answers the API server's calls to the program's webhooks.
func (p *Program) Through(pod *Pod, do func()) {
	p.routeTo(pod)
	defer p.routeTo(p.Pods...)
	do()
}

func (p *Program) routeTo(pods ...*Pod) {
	if p.service == nil {
		return
	}
	var ports []string
	for _, pod := range pods {
		ports = append(ports, pod.webhookPort)
	}
	p.service.route(ports)
}

// startPod does a kubelet's part: it runs the program with its Deployment's environment and ServiceAccount.
func (c *Cluster) startPod(p *Program, mode Mode) *Pod {
	c.T.Helper()
	deployment, err := c.Kube.AppsV1().Deployments(System).Get(c.T.Context(), p.Deployment, metav1.GetOptions{})
	rig.Check(c.T, err)
	spec := deployment.Spec.Template.Spec
	p.started++
	name := fmt.Sprint(p.Deployment, "-", p.started)
	var env []string
	for _, v := range spec.Containers[0].Env {
		env = append(env, v.Name+"="+c.valueOf(v, name))
	}
	// Processes share one network, where pods would each have their own.
	port, profiling := rig.FreePort(c.T), rig.FreePort(c.T)
	env = append(env, "WEBHOOK_PORT="+port, "PROBES=false", "WEBHOOK_GRACE_PERIOD=100ms",
		"KUBECONFIG="+c.ServiceAccount(spec.ServiceAccountName), "PROFILING_PORT="+profiling,
		fmt.Sprint("SHARDED=", mode != Stock), fmt.Sprint("SHARDED_DUCKS=", mode == ShardedDucks))
	// At the release's limit of 5 requests a second for each controller, most of a run would be throttling.
	brisk := []string{"--kube-api-qps=200", "--kube-api-burst=200"}
	return &Pod{Replica: c.Run(name, p.path, slices.Concat(env, brisk)...), ProfilingPort: profiling, webhookPort: port}
}

func (c *Cluster) valueOf(v corev1.EnvVar, pod string) string {
	c.T.Helper()
	switch {
	case v.ValueFrom == nil:
		return v.Value
	case v.ValueFrom.FieldRef != nil:
		return map[string]string{"metadata.name": pod, "metadata.namespace": System}[v.ValueFrom.FieldRef.FieldPath]
	}
	ref := v.ValueFrom.ConfigMapKeyRef
	configMap, err := c.Get("ConfigMap", System, ref.Name)
	rig.Check(c.T, err)
	return configMap.Text("data", ref.Key)
}
