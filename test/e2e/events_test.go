// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
)

// waitForEvent looks for an Event as "kubectl events --for pod/POD" does.
func waitForEvent(c *rig.Cluster, pod, reason, text string) (found corev1.Event) {
	c.T.Helper()
	rig.Eventually(c.T, fmt.Sprintf("%s has an Event %s with %q", pod, reason, text), func() error {
		list, err := c.Kube.CoreV1().Events(rig.SystemNamespace).List(c.T.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.kind=Pod,involvedObject.name=" + pod + ",reason=" + reason,
		})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
		if i < 0 {
			return fmt.Errorf("it has %v", list.Items)
		}
		found = list.Items[i]
		return nil
	})
	return found
}

// TestWhatDoesNotFitWaits has the Event for a lack of room.
func TestEventsWhereTheRoleAllows(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	keys := c.Populate(rig.Tenants(12), 1, rig.Busy)
	a := c.Leased("a", "--passive", "POD_UID=uid-of-a")
	waitForEvent(c, "a", "ShardHandover", "keys that had no owner")
	b := c.Leased("b", "--passive")
	if e := waitForEvent(c, "b", "ShardHandover", "Took over keys from a"); e.Type != corev1.EventTypeNormal {
		t.Errorf("a handover is of type %s", e.Type)
	}

	a.Freeze()
	// "kubectl describe pod" needs the UID.
	if e := waitForEvent(c, "a", "ShardFenced", "b has fenced it"); e.Type != corev1.EventTypeWarning || e.InvolvedObject.UID != "uid-of-a" {
		t.Errorf("a fencing is of type %s, and about %+v", e.Type, e.InvolvedObject)
	}
	a.Thaw()
	waitForEvent(c, "a", "ShardFenced", "will join again")

	mute := c.Leased("mute", "--passive", "KUBECONFIG="+c.Grant("mute", rbacv1.PolicyRule{
		APIGroups: []string{"*"}, Verbs: []string{"*"}, Resources: []string{"leases", "configmaps", "widgets"},
	}))
	mute.WaitForLog("Recording no Kubernetes Events")
	a.Stop()
	b.Stop()
	c.WaitLevel(len(keys), mute)
	if log := mute.Log(); strings.Count(log, "Recording no") != 1 || strings.Contains(log, "events is forbidden") {
		t.Error("the missing right was logged more than once, or as an error")
	}
}
