// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package deploy follows docs/tekton.md on a real control plane. "make test-deploy" runs it.
package deploy

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// addBallast adds 2,500 Pods in one namespace, which Tekton does not cache, and 300 MB of Secrets in all, which it does.
func (o *operator) addBallast() {
	ctx := o.t.Context()
	rig.Parallel(o.t, 2500, func(i int) error {
		_, err := o.Kube.CoreV1().Pods(o.Namespaces[0]).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("foreign-", i), Labels: map[string]string{tekton.ForeignLabel: "true"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "none"}}},
		}, metav1.CreateOptions{})
		return err
	})
	rig.Parallel(o.t, 600, func(i int) error {
		_, err := o.Kube.CoreV1().Secrets(o.Namespaces[i%len(o.Namespaces)]).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("release-", i)}, Data: map[string][]byte{"chart": bytes.Repeat([]byte{'x'}, 500_000)},
		}, metav1.CreateOptions{})
		return err
	})
}

func TestDeployment(t *testing.T) {
	o := newOperator(t, func(m tekton.Manifests) tekton.Manifests { return m })
	stock := o.deployment().Spec
	o.installMonitoringCRDs()
	o.addBallast()
	o.Submit(10_000, 10_028, tekton.Shapes...)
	o.WaitEnded(0)

	first := o.takeAdvice("# - monitoring", "- monitoring")
	if first.Advice.Key != "namespace" {
		t.Fatalf("the advice is %+v", first.Advice)
	}
	var prometheus *prometheus
	o.step("from stock to sharded", func() {
		o.sh(o.guide("3. Roll out"))
		prometheus = o.startPrometheus()
		o.waitSharded(4)
	})
	if n := len(o.processes(false)); n != 1 {
		t.Errorf("there have been %d stock pods", n)
	}

	o.step("scaling", func() {
		o.kubectl("scale deployment/NAME --replicas=5")
		o.sh("kubectl apply -k examples/tekton/deploy")
		o.waitSharded(5)
		o.kubectl("scale deployment/NAME --replicas=4")
		o.waitSharded(4)
	})
	o.step("a restart", func() {
		o.kubectl("rollout restart deployment/NAME")
		o.waitRolledOut()
		o.waitSharded(4)
	})
	o.step("two frozen pods", func() {
		for _, p := range o.running()[:2] {
			p.Freeze()
			rig.Sleep(t, leaseDuration+5*time.Second)
			p.Thaw()
			p.WaitForLog("was fenced or deleted")
			o.waitSharded(4)
		}
	})
	o.Burst(o.Namespaces[1], 70)
	o.WaitEnded(0)
	prometheus.checkDashboard()

	o.followAutoscaler(prometheus, first)
	o.refuseAnotherRelease()

	o.step("going back", func() {
		o.sh(o.guide("Going back"))
		o.waitRolledOut()
	})
	back := o.deployment().Spec
	back.Template.Annotations = nil // This has the time of the restart.
	if diff := cmp.Diff(stock, back); diff != "" || len(o.processes(false)) != 2 {
		t.Errorf("there have been %d stock pods, and their Deployment has changed (-before +after):\n%s", len(o.processes(false)), diff)
	}
	if left := o.kubectl("get pdb,hpa,podmonitors,prometheusrules,clusterroles,clusterrolebindings -o name -l knshard.github.io/overlay"); left != "" {
		t.Errorf("these are left: %s", left)
	}

	// Since the burst, many runs are in one namespace.
	second := o.takeAdvice()
	o.step("in again, by owner", func() {
		o.sh(o.guide("3. Roll out"))
		if s := o.waitSharded(4); s.Key != "owner" {
			t.Errorf("the key is %s", s.Key)
		}
	})
	o.checkSizes(second)
	o.checkOutcome()
}

// checkSizes compares the plan's estimate for Tekton's own types with the replicas', under the owner key.
func (o *operator) checkSizes(p plan) {
	var planned, cached replica
	for _, c := range p.Counts {
		times := map[string]int64{"pipelineruns.tekton.dev": 1, "taskruns.tekton.dev": 2, "pods": 1}[c.Resource]
		planned.Objects += float64(times * c.Objects)
		planned.Bytes += float64(times * c.Bytes)
	}
	for _, r := range o.waitSharded(4).Replicas {
		cached.Objects += r.Objects
		cached.Bytes += r.Bytes
	}
	ratio := (planned.Bytes / planned.Objects) / (cached.Bytes / cached.Objects)
	o.t.Logf("the plan's mean object is %.2f times the replicas'", ratio)
	if ratio < 0.9 || ratio > 1.5 {
		o.t.Error("that is too far off")
	}
}

// refuseAnotherRelease stands for an upgrade of Tekton in which the image is forgotten.
func (o *operator) refuseAnotherRelease() {
	before := o.running()
	o.kubectl(`patch deployment/NAME -p '{"spec":{"template":{"metadata":{"labels":{"pipeline.tekton.dev/release":"v1.17.0"}}}}}'`)
	rig.Eventually(o.t, "the new pod has said why it stops", func() error {
		all := o.processes(true)
		if log := all[len(all)-1].Log(); !strings.Contains(log, `"v1.17.0" is installed`) {
			return fmt.Errorf("its log begins: %.300s", log)
		}
		return nil
	})
	o.waitSharded(len(before))
}

func TestStatefulSet(t *testing.T) {
	o := newOperator(t, func(m tekton.Manifests) tekton.Manifests {
		m = m.ByOrdinal(t)
		rig.Check(t, unstructured.SetNestedField(m.Workload().Object, int64(3), "spec", "replicas"))
		return m
	})
	o.Submit(10_000, 10_014, tekton.Shapes...)
	o.checkout = o.Release.Checkout(t, "# - statefulset", "- statefulset")
	for range 2 {
		o.step("from stock to sharded", func() {
			o.sh(o.guide("From a StatefulSet"))
			o.waitSharded(3)
		})
		for _, shortcut := range []string{"apply -f examples/tekton/deploy/release.yaml", "-n " + tekton.System + " rollout undo statefulset/" + tekton.Component} {
			if _, err := o.try("kubectl " + shortcut); !strings.Contains(fmt.Sprint(err), "Scale the StatefulSet to 0") {
				t.Fatalf("kubectl %s: %v", shortcut, err)
			}
		}
		o.step("going back", func() {
			o.sh(o.guide("Going back"))
			o.waitRolledOut()
		})
	}
	o.checkOutcome()
}
