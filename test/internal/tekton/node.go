// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/knshard/knshard/test/internal/rig"
)

// MetricsPortAnnotation has the port of a Pod's process, which is not that of its container.
const MetricsPortAnnotation = "example.com/metrics-port"

// Node schedules the controller's Pods, and runs a process for each. It restarts none, and has no liveness probe.
type Node struct {
	c          *Cluster
	kubeconfig string

	mu        sync.Mutex
	processes []*Process
}

// Process is that of a Pod that the server stores.
type Process struct {
	*Pod
	// Limit is its container's, in bytes. It is told of that, but nothing enforces it. Peak is the most that it was seen to take.
	Limit, Peak int64
	// Deleted is when its Pod was.
	Deleted time.Time
	uid     types.UID
}

// StartNode starts one, and a real kube-controller-manager.
func (c *Cluster) StartNode() *Node {
	c.T.Helper()
	c.Daemon(rig.Tool(c.T, "kube-controller-manager"), "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=deployment,replicaset,statefulset,disruption,horizontalpodautoscaling,garbagecollector", "--horizontal-pod-autoscaler-sync-period=2s")
	n := &Node{c: c, kubeconfig: c.ServiceAccount(Component)}
	stopped := make(chan struct{})
	c.T.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		wait.Until(n.sync, 300*time.Millisecond, c.T.Context().Done())
	}()
	return n
}

// Processes returns all that it has started.
func (n *Node) Processes() (all []Process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.processes {
		all = append(all, *p)
	}
	return all
}

// sync leaves what fails to its next call.
func (n *Node) sync() {
	list, err := n.c.Kube.CoreV1().Pods(System).List(n.c.T.Context(), metav1.ListOptions{LabelSelector: "app=" + Component})
	if err != nil {
		return
	}
	for i := range list.Items {
		_ = n.syncPod(&list.Items[i])
	}
}

func (n *Node) syncPod(pod *corev1.Pod) error {
	ctx, pods := n.c.T.Context(), n.c.Kube.CoreV1().Pods(System)
	if pod.Spec.NodeName == "" {
		return pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: "loopback"}}, metav1.CreateOptions{})
	}
	p := n.follow(pod)
	switch {
	case pod.DeletionTimestamp != nil && !p.Running():
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time):
		p.Kill()
	case pod.Annotations[MetricsPortAnnotation] == "":
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, MetricsPortAnnotation, p.MetricsPort)
		_, err := pods.Update(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	return n.report(pod, p)
}

// follow starts and stops a Pod's process.
func (n *Node) follow(pod *corev1.Pod) *Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.IndexFunc(n.processes, func(p *Process) bool { return p.uid == pod.UID })
	if i < 0 {
		p := &Process{uid: pod.UID, Limit: pod.Spec.Containers[0].Resources.Limits.Memory().Value()}
		var args []string
		if n.c.isSharded(pod) {
			args = append(args, fmt.Sprint("-memory-limit=", p.Limit))
		}
		p.Pod = n.c.run(pod, n.kubeconfig, args...)
		i = len(n.processes)
		n.processes = append(n.processes, p)
	}
	p := n.processes[i]
	p.Peak = max(p.Peak, p.PeakMemory())
	if pod.DeletionTimestamp != nil && p.Deleted.IsZero() {
		p.Deleted = time.Now()
		p.Terminate()
	}
	return p
}

// report probes only until a Pod is ready, since a frozen process would not answer.
func (n *Node) report(pod *corev1.Pod, p *Process) error {
	wasReady := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
	delay := time.Duration(pod.Spec.Containers[0].ReadinessProbe.InitialDelaySeconds) * time.Second
	ready := p.Running() && (wasReady || time.Since(p.Started) > delay && p.Probe("/readiness") == nil)
	if ready == wasReady && pod.Status.PodIP != "" {
		return nil
	}
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	pod.Status.Phase = corev1.PodRunning
	pod.Status.PodIP = "127.0.0.1"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.Now()}}
	_, err := n.c.Kube.CoreV1().Pods(System).UpdateStatus(n.c.T.Context(), pod, metav1.UpdateOptions{})
	return err
}
