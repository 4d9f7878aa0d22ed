// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/internal/tekton"
)

// placeholder is the overlay's image.
const placeholder = "example.com/sharded-tekton"

func useShardedImage(c *corev1.Container) { c.Image = placeholder }

func TestOverlayRefusesAnotherRelease(t *testing.T) {
	t.Parallel()
	_, err := tekton.ReadConfig(t, "controller.yaml").OfRelease(t, "v1.15.0").TryOverlay(t)
	if want := "release.yaml must be of Tekton Pipelines " + tekton.Version(t); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestOverlay(t *testing.T) {
	t.Parallel()
	c := tekton.Start(t, rig.Options{Gate: rig.GateOff}, 7)
	whole := slices.Concat(c.Release, tekton.ReadConfig(t, "300-crds/*.yaml"))
	rendered := whole.Overlay(t)
	for _, obj := range whole {
		kept := slices.ContainsFunc(rendered, func(other *unstructured.Unstructured) bool { return reflect.DeepEqual(obj, other) })
		if !kept && obj != whole.Workload() {
			t.Errorf("the overlay changes %s %s", obj.GetKind(), obj.GetName())
		}
	}
	// The release's CRDs need its webhook, so the cluster keeps the simpler ones that it has.
	rig.Check(t, c.Apply(slices.DeleteFunc(slices.Clone(rendered), func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "CustomResourceDefinition" })...))

	deployment, err := c.Kube.AppsV1().Deployments(tekton.System).Get(t.Context(), tekton.Component, metav1.GetOptions{})
	rig.Check(t, err)
	budget, err := c.Kube.PolicyV1().PodDisruptionBudgets(tekton.System).Get(t.Context(), tekton.Component, metav1.GetOptions{})
	rig.Check(t, err)
	pod := deployment.Spec.Template.Spec
	container, fields := pod.Containers[0], map[string]string{}
	for _, v := range container.Env {
		if v.ValueFrom != nil {
			fields[v.Name] = v.ValueFrom.FieldRef.FieldPath
		}
	}
	_, scaled, _ := unstructured.NestedFieldNoCopy(rendered.Workload().Object, "spec", "replicas")
	type settings struct {
		Image, Memory string
		Scaled        bool
		Grace         int64
		Update        *appsv1.RollingUpdateDeployment
		Args          []string
		Fields        map[string]string
		Budgeted      map[string]string
	}
	want := settings{
		placeholder, "2Gi", false, 35,
		&appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))},
		append(c.Release.Template(t).Spec.Containers[0].Args, "-shard-key=namespace"),
		map[string]string{
			"POD_NAME": "metadata.name", "POD_UID": "metadata.uid", "SYSTEM_NAMESPACE": "metadata.namespace",
			"TEKTON_RELEASE": "metadata.labels['pipeline.tekton.dev/release']",
		},
		deployment.Spec.Selector.MatchLabels,
	}
	if diff := cmp.Diff(want, settings{
		container.Image, container.Resources.Limits.Memory().String(), scaled, *pod.TerminationGracePeriodSeconds,
		deployment.Spec.Strategy.RollingUpdate, container.Args, fields, budget.Spec.Selector.MatchLabels,
	}); diff != "" {
		t.Errorf("the stored controller (-want +got):\n%s", diff)
	}
	// The manual's way back deletes by this label.
	for _, obj := range whole.Overlay(t, "# - ", "- ") {
		if added := whole.Find(obj.GetName(), obj.GetKind()) == nil; added != labels.Set(obj.GetLabels()).Has("knshard.github.io/overlay") {
			t.Errorf("%s %s has the labels %v", obj.GetKind(), obj.GetName(), obj.GetLabels())
		}
	}

	a, b := c.Pod(rendered, "a").WaitReady(), c.Pod(rendered, "b").WaitReady()
	c.Submit(0, len(tekton.Shapes), tekton.Shapes...)
	wantEnds(t, c.WaitEnded(0))
	c.WaitShared()
	if _, report, err := c.Bucket("a"); err != nil || report.PodUID == "" {
		t.Errorf("the report has no pod UID: %+v, %v", report, err)
	}
	_, metrics, err := rig.Get(t.Context(), "http://127.0.0.1:"+a.MetricsPort+"/metrics")
	for _, name := range []string{"kn_shard_rows", "tekton_pipelines_controller_running_pipelineruns"} {
		if !strings.Contains(string(metrics), "\n"+name) {
			t.Errorf("%s is not served: %v", name, err)
		}
	}
	for _, p := range []*tekton.Pod{a, b} {
		for _, complaint := range []string{"forbidden", "Learning namespaces from objects"} {
			if _, rest, found := strings.Cut(p.Log(), complaint); found {
				t.Errorf("%s logged: %s%.300s", p.Name, complaint, rest)
			}
		}
	}

	// A pod that may not list the runs does not join, and keeps trying.
	rig.Check(t, c.Kube.RbacV1().ClusterRoleBindings().Delete(t.Context(), tekton.Component+"-cluster-access", metav1.DeleteOptions{}))
	rig.Eventually(t, "the server has seen the right go", func() error {
		review, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + tekton.System + ":" + pod.ServiceAccountName,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: "tekton.dev", Resource: "pipelineruns"},
			},
		}, metav1.CreateOptions{})
		if err == nil && review.Status.Allowed {
			return errors.New(review.Status.Reason)
		}
		return err
	})
	shutOut := c.Pod(rendered, "c")
	shutOut.WaitForLog("forbidden")
	rig.Sleep(t, rig.RetryPeriod)
	if err := errors.Join(shutOut.Probe("/health"), shutOut.Probe("/")); err != nil {
		t.Errorf("it is not live: %v", err)
	}
	if err := shutOut.Probe("/readiness"); !strings.Contains(fmt.Sprint(err), "has not joined") {
		t.Errorf("its readiness is %v", err)
	}
}
