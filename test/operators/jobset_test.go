// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package operators

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestJobSet(t *testing.T) {
	t.Parallel()
	compare(t, installJobSet, sharded)
}

// jobSets plays the parts of the Job controller and the scheduler.
type jobSets struct {
	*rig.Cluster
	program, kubeconfig string
	service             *service
	client              dynamic.NamespaceableResourceInterface
	// admissions has what the webhooks made of each follower Pod.
	admissions sync.Map
}

func installJobSet(c *rig.Cluster) subject {
	source := rig.ModuleDir(c.T, module, "sigs.k8s.io/jobset")
	rig.Check(c.T, c.Apply(rig.ReadManifests(c.T, source, "config/components/crd/bases/*.yaml")...))
	// It has the rights that JobSet's own manifests give it, and no more.
	var rules []rbacv1.PolicyRule
	for _, obj := range rig.ReadManifests(c.T, source, "config/components/rbac/role.yaml", "config/components/rbac/leader_election_role.yaml") {
		role := &rbacv1.ClusterRole{}
		rig.Check(c.T, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, role))
		rules = append(rules, role.Rules...)
	}
	j := &jobSets{
		Cluster: c, program: rig.Build(c.T, module, "./cmd/jobset", "jobset"), kubeconfig: c.Grant("jobset", rules...), service: startService(c.T),
		client: dynamic.NewForConfigOrDie(c.Config).Resource(schema.GroupVersionResource{Group: "jobset.x-k8s.io", Version: "v1alpha2", Resource: "jobsets"}),
	}
	rig.Check(c.T, c.Apply(j.service.front(rig.ReadManifests(c.T, source, "config/components/webhook/manifests.yaml"))...))
	return j
}

func (j *jobSets) start(name string, args ...string) *rig.Replica {
	port := rig.FreePort(j.T)
	r := j.Run(name, j.program, append(args, "KUBECONFIG="+j.kubeconfig, "--webhook-host=127.0.0.1", "--webhook-port="+port, "--cert-dir="+j.service.certs)...)
	r.WaitForLog("Serving webhook server")
	r.WaitForLog(`"path":"/validate--v1-pod"`)
	j.service.add(r, port)
	return r
}

func (j *jobSets) retire(r *rig.Replica) {
	j.service.remove(r)
}

const jobSet = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  namespace: %s
  name: %s
  annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: zone}
spec:
  replicatedJobs:
  - name: work
    replicas: 2
    template:
      spec:
        parallelism: 2
        completions: 2
        template:
          spec:
            containers: [{name: work, image: work}]
`

func (j *jobSets) each(do func(i int, namespace string) error) {
	j.T.Helper()
	rig.Parallel(j.T, len(namespaces), func(i int) error { return do(i, namespaces[i]) })
}

// round runs a JobSet in each namespace. A third of them fail, and half have their leader Pod's Node move to another zone.
func (j *jobSets) round(name string, meanwhile func()) {
	t := j.T
	for i, namespace := range namespaces {
		if i == len(namespaces)/2 {
			meanwhile()
		}
		rig.Eventually(t, "a JobSet is admitted", func() error { return j.Apply(rig.Decode(t, fmt.Appendf(nil, jobSet, namespace, name))...) })
	}
	nodes := []string{name + "-stays", name + "-moves"}
	j.setZone(nodes[0], "first")
	j.setZone(nodes[1], "first")
	jobs := make([][]batchv1.Job, len(namespaces))
	j.waitFor("each JobSet has its Jobs", func(i int, namespace string) error {
		list, err := j.Kube.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "jobset.sigs.k8s.io/jobset-name=" + name})
		if err == nil && len(list.Items) != 2 {
			return fmt.Errorf("%s has %d", namespace, len(list.Items))
		}
		jobs[i] = list.Items
		return err
	})

	j.each(func(i int, _ string) error { return j.createPod(&jobs[i][0], 0, nodes[i%2]) })
	// A follower gets one attempt, or a retry could find a replica that answers rightly. Under stock too, a cache needs a moment.
	rig.Sleep(t, 3*time.Second)
	j.each(func(i int, namespace string) error {
		j.admissions.Store("follower "+namespace+"/"+name, fmt.Sprint(j.createPod(&jobs[i][0], 1, "")))
		return nil
	})
	j.setZone(nodes[1], "second")
	j.waitFor("misplaced followers are found", func(i int, namespace string) error {
		leader := podName(&jobs[i][0], 0)
		if i%2 == 0 || j.misplaced()[namespace+"/"+leader] {
			return nil
		}
		// Only a change to the leader has its followers looked at.
		touch := fmt.Appendf(nil, `{"metadata":{"annotations":{"touched":%q}}}`, time.Now())
		_, err := j.Kube.CoreV1().Pods(namespace).Patch(t.Context(), leader, types.MergePatchType, touch, metav1.PatchOptions{})
		return errors.Join(err, fmt.Errorf("that in %s is not", namespace))
	})
	j.setZone(nodes[1], "first")

	j.each(func(i int, _ string) error {
		return errors.Join(j.finish(&jobs[i][0], true), j.finish(&jobs[i][1], i%3 != 0))
	})
	j.waitFor("each JobSet has ended", func(_ int, namespace string) error {
		set, err := j.client.Namespace(namespace).Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && terminalState(set) == "" {
			return fmt.Errorf("that in %s has not", namespace)
		}
		return err
	})
}

var misplacement = regexp.MustCompile(`"namespace":"([^"]+)","name":"([^"]+)"[^\n]*"error":"follower topology`)

// misplaced returns the leader Pods whose followers the controller of Pods has found in another zone. All that it does is to log that.
func (j *jobSets) misplaced() map[string]bool {
	leaders := map[string]bool{}
	for _, r := range j.Replicas {
		for _, match := range misplacement.FindAllStringSubmatch(r.Log(), -1) {
			leaders[match[1]+"/"+match[2]] = true
		}
	}
	return leaders
}

func (j *jobSets) waitFor(what string, check func(i int, namespace string) error) {
	j.T.Helper()
	rig.Eventually(j.T, what, func() (err error) {
		for i, namespace := range namespaces {
			err = cmp.Or(check(i, namespace), err)
		}
		return err
	})
}

func (j *jobSets) setZone(node, zone string) {
	rig.Check(j.T, j.Apply(rig.Decode(j.T, fmt.Appendf(nil, "{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {zone: %s}}}", node, zone))...))
}

func podName(job *batchv1.Job, index int) string {
	return fmt.Sprintf("%s-%d-abcde", job.Name, index)
}

func (j *jobSets) createPod(job *batchv1.Job, index int, node string) error {
	template := job.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = podName(job, index)
	pod.Annotations[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod.Spec.NodeName = node
	_, err := j.Kube.CoreV1().Pods(job.Namespace).Create(j.T.Context(), pod, metav1.CreateOptions{})
	return err
}

func (j *jobSets) finish(job *batchv1.Job, well bool) error {
	now := metav1.Now()
	status := batchv1.JobStatus{StartTime: &now, Failed: 1}
	conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if well {
		status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 2, CompletedIndexes: "0-1"}
		conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	}
	for _, condition := range conditions {
		status.Conditions = append(status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	patch, err := json.Marshal(map[string]batchv1.JobStatus{"status": status})
	if err == nil {
		_, err = j.Kube.BatchV1().Jobs(job.Namespace).Patch(j.T.Context(), job.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func terminalState(set *unstructured.Unstructured) string {
	state, _, _ := unstructured.NestedString(set.Object, "status", "terminalState")
	return state
}

// outcomes leave out UIDs and times.
func (j *jobSets) outcomes() outcomes {
	ctx, all := j.T.Context(), outcomes{}
	note := func(kind string, obj metav1.Object, parts ...any) {
		all[kind+" "+obj.GetNamespace()+"/"+obj.GetName()] = fmt.Sprint(parts, obj.GetDeletionTimestamp() != nil)
	}
	sets, err := j.client.List(ctx, metav1.ListOptions{})
	rig.Check(j.T, err)
	for _, set := range sets.Items {
		restarts, _, _ := unstructured.NestedInt64(set.Object, "status", "restarts")
		note("JobSet", &set, terminalState(&set), restarts, set.Object["spec"])
	}
	jobs, err := j.Kube.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
	rig.Check(j.T, err)
	for _, job := range jobs.Items {
		note("Job", &job, slices.Sorted(maps.Keys(job.Labels)), job.Labels["jobset.sigs.k8s.io/job-key"], job.Spec.Template.Spec.Subdomain, job.OwnerReferences[0].Name)
	}
	services, err := j.Kube.CoreV1().Services("").List(ctx, metav1.ListOptions{LabelSelector: "component!=apiserver"})
	rig.Check(j.T, err)
	for _, service := range services.Items {
		note("Service", &service, service.Spec.Selector, service.Spec.ClusterIP)
	}
	pods, err := j.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	rig.Check(j.T, err)
	misplaced := j.misplaced()
	for _, pod := range pods.Items {
		note("Pod", &pod, pod.Spec.NodeSelector, pod.Spec.Affinity.String(), misplaced[pod.Namespace+"/"+pod.Name])
	}
	for key, refusal := range j.admissions.Range {
		if all[key.(string)] = refusal.(string); refusal != "<nil>" {
			j.T.Fatalf("the %s was refused: %s", key, refusal)
		}
	}
	return all
}
