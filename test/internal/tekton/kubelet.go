// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/knshard/knshard/test/internal/rig"
)

// podTime is how long a Pod "runs". It keeps runs in flight across handovers.
const podTime = 2 * time.Second

// ForeignLabel is for Pods that are not Tekton's.
const ForeignLabel = "example.com/foreign"

// kubelet ends Pods as their task's name says, ends CustomRuns, and counts every child that is
// ever created, so that one which is deleted or made twice is counted too.
type kubelet struct {
	mu      sync.Mutex
	created map[string]Outcome // by run
	// submitted has the runs with no child yet, and longestWait is of those that have got one.
	submitted   map[string]time.Time
	longestWait time.Duration
}

func startKubelet(c *Cluster) *kubelet {
	k := &kubelet{created: map[string]Outcome{}, submitted: map[string]time.Time{}}
	factory := metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(c.Config), 0)
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("pods"), tektonResource("taskruns"), tektonResource("pipelineruns"), customRuns,
	} {
		_, err := factory.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) {
			child := obj.(metav1.Object)
			if child.GetNamespace() == System || child.GetLabels()[ForeignLabel] != "" {
				return
			}
			k.count(child, resource.Resource)
			switch resource.Resource {
			case "pods":
				c.afterWork(func() error { return c.endPod(child) })
			case customRuns.Resource:
				c.afterWork(func() error { return c.endCustomRun(child) })
			}
		}})
		rig.Check(c.T, err)
	}
	factory.Start(c.T.Context().Done())
	return k
}

func (k *kubelet) count(child metav1.Object, resource string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	run := child.GetLabels()["tekton.dev/pipelineRun"]
	if since, first := k.submitted[run]; first {
		delete(k.submitted, run)
		k.longestWait = max(k.longestWait, time.Since(since))
	}
	o := k.created[run]
	switch resource {
	case "pods":
		o.Pods++
	case "taskruns":
		o.TaskRuns++
	default:
		o.OtherRuns++
	}
	k.created[run] = o
}

func (k *kubelet) expect(run string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.submitted[run] = time.Now()
}

func (k *kubelet) takeLongestWait() (wait time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wait, k.longestWait = k.longestWait, 0
	return wait
}

// afterWork calls end after podTime, and again for as long as it fails.
func (c *Cluster) afterWork(end func() error) {
	time.AfterFunc(podTime, func() {
		if err := end(); err != nil && !apierrors.IsNotFound(err) && c.T.Context().Err() == nil {
			c.afterWork(end)
		}
	})
}

var customRuns = schema.GroupVersionResource{Group: "tekton.dev", Version: "v1beta1", Resource: "customruns"}

func (c *Cluster) endCustomRun(run metav1.Object) error {
	_, err := c.dynamic.Resource(customRuns).Namespace(run.GetNamespace()).Patch(c.T.Context(), run.GetName(), types.MergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"Succeeded","status":"True"}]}}`), metav1.PatchOptions{}, "status")
	return err
}

func (c *Cluster) endPod(pod metav1.Object) (err error) {
	ctx, labels := c.T.Context(), pod.GetLabels()
	switch task := labels["tekton.dev/pipelineTask"]; task {
	case "hang":
		_, err = c.resource("pipelineruns").Namespace(pod.GetNamespace()).Patch(ctx, labels["tekton.dev/pipelineRun"],
			types.MergePatchType, []byte(`{"spec":{"status":"Cancelled"}}`), metav1.PatchOptions{})
	default:
		phase := corev1.PodSucceeded
		if task == "fail" || task == "flaky" && !strings.HasSuffix(pod.GetName(), "-retry2") {
			phase = corev1.PodFailed
		}
		_, err = c.Kube.CoreV1().Pods(pod.GetNamespace()).Patch(ctx, pod.GetName(),
			types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase), metav1.PatchOptions{}, "status")
	}
	return err
}
