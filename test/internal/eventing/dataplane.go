// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/test/internal/rig"
)

// startDataPlane reports what running pods would. No event is ever delivered.
func (c *Cluster) startDataPlane() {
	c.T.Helper()
	for _, service := range []string{"broker-filter", "broker-ingress", "imc-dispatcher"} {
		_, err := c.Kube.DiscoveryV1().EndpointSlices(System).Create(c.T.Context(), &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			AddressType: discoveryv1.AddressTypeIPv4,
			// The server refuses a loopback address here. This one is reserved for examples, and nothing dials it.
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
		}, metav1.CreateOptions{})
		rig.Check(c.T, err)
	}
	every(c.T, 100*time.Millisecond, func() {
		for _, deployment := range c.List("Deployment") {
			c.rollOut(deployment)
		}
		for _, channel := range c.List("InMemoryChannel") {
			c.acceptSubscribers(channel)
		}
	})
}

// rollOut does the part of the Deployment controller and the kubelets.
func (c *Cluster) rollOut(deployment Object) {
	if deployment.Number("status", "observedGeneration") == deployment.GetGeneration() {
		return
	}
	c.patchStatus(deployment, fmt.Sprintf(`{"observedGeneration": %d, "conditions": [{"type": "Available", "status": "True"}],
		"replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d}`,
		deployment.GetGeneration(), deployment.Number("spec", "replicas")))
}

type subscriberStatus struct {
	UID                string                 `json:"uid"`
	ObservedGeneration int64                  `json:"observedGeneration"`
	Ready              corev1.ConditionStatus `json:"ready"`
}

// acceptSubscribers does the part of the in-memory channel's dispatcher.
func (c *Cluster) acceptSubscribers(channel Object) {
	var want, have []subscriberStatus
	for _, s := range channel.Items("spec", "subscribers") {
		want = append(want, subscriberStatus{s.Text("uid"), s.Number("generation"), corev1.ConditionTrue})
	}
	for _, s := range channel.Items("status", "subscribers") {
		have = append(have, subscriberStatus{s.Text("uid"), s.Number("observedGeneration"), corev1.ConditionTrue})
	}
	if slices.Equal(want, have) {
		return
	}
	if text, err := json.Marshal(want); err == nil {
		c.patchStatus(channel, fmt.Sprintf(`{"subscribers": %s}`, text))
	}
}

// patchStatus ignores a failure, such as that of a webhook which is stopping, since the next round tries again.
func (c *Cluster) patchStatus(obj Object, status string) {
	_, _ = c.Dynamic.Resource(c.Resource(obj.GetKind())).Namespace(obj.GetNamespace()).Patch(c.T.Context(),
		obj.GetName(), types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
}
