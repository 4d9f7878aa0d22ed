// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package eventing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/knshard/knshard/test/internal/rig"
)

// TenantLabel is "true" on the namespaces that get a default Broker.
const TenantLabel = "example.com/tenant"

// readRelease returns the core, the channel-based broker and the in-memory channel.
func readRelease(t rig.T) (release []Object) {
	t.Helper()
	for _, obj := range rig.ReadManifests(t, rig.ModuleDir(t, module, "knative.dev/eventing"),
		"config/core/*.yaml", "config/core/*/*.yaml", "config/brokers/mt-channel-broker/*/*.yaml",
		"config/channels/in-memory-channel/*.yaml", "config/channels/in-memory-channel/*/*.yaml",
		"third_party/eventing-integrations-latest/*.yaml",
	) {
		release = append(release, Object{obj})
	}
	return release
}

func (c *Cluster) install(release []Object) {
	c.T.Helper()
	for _, obj := range release {
		c.pointAtBalancers(obj)
		rig.Check(c.T, c.Apply(obj.Unstructured))
	}
	c.aggregateRoles()
	c.SetTiming(leaseDuration, renewDeadline, retryPeriod)
	c.SetConfig("config-sugar", map[string]string{"namespace-selector": `matchLabels: {` + TenantLabel + `: "true"}`})
	_, err := c.Kube.CoreV1().ConfigMaps(System).Patch(c.T.Context(), "config-features", types.MergePatchType,
		[]byte(`{"data": {"authentication-oidc": "enabled", "cross-namespace-event-links": "enabled"}}`), metav1.PatchOptions{})
	rig.Check(c.T, err)
	if c.mode != Stock {
		c.allowLeaseDeletion()
	}
}

// allowLeaseDeletion gives imc-controller the one right that lease mode needs and the release's roles lack.
func (c *Cluster) allowLeaseDeletion() {
	c.T.Helper()
	client := c.Kube.RbacV1().ClusterRoles()
	role, err := client.Get(c.T.Context(), "imc-controller", metav1.GetOptions{})
	rig.Check(c.T, err)
	role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"delete"}})
	_, err = client.Update(c.T.Context(), role, metav1.UpdateOptions{})
	rig.Check(c.T, err)
}

// pointAtBalancers edits a manifest so that the server finds the webhooks on
// loopback. It dials the name of an ExternalName Service, at the client's port.
func (c *Cluster) pointAtBalancers(obj Object) {
	c.T.Helper()
	for _, p := range c.Programs {
		if p.service == nil {
			continue
		}
		if obj.GetKind() == "Service" && obj.GetName() == p.component {
			obj.Object["spec"] = map[string]any{"type": string(corev1.ServiceTypeExternalName), "externalName": "localhost"}
		}
		setPort := func(in Object, service ...string) {
			if in.Text(append(service, "name")...) == p.component {
				rig.Check(c.T, unstructured.SetNestedField(in.Object, p.service.port(), append(service, "port")...))
			}
		}
		setPort(obj, "spec", "conversion", "webhook", "clientConfig", "service")
		for _, hook := range obj.Items("webhooks") {
			setPort(hook, "clientConfig", "service")
		}
	}
}

// aggregateRoles does the part of the controller that fills in aggregated ClusterRoles.
func (c *Cluster) aggregateRoles() {
	c.T.Helper()
	client := c.Kube.RbacV1().ClusterRoles()
	roles, err := client.List(c.T.Context(), metav1.ListOptions{})
	rig.Check(c.T, err)
	for _, role := range roles.Items {
		if role.AggregationRule == nil {
			continue
		}
		for _, term := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&term)
			rig.Check(c.T, err)
			for _, part := range roles.Items {
				if selector.Matches(labels.Set(part.Labels)) {
					role.Rules = slices.Concat(role.Rules, part.Rules)
				}
			}
		}
		_, err := client.Update(c.T.Context(), &role, metav1.UpdateOptions{})
		rig.Check(c.T, err)
	}
}
