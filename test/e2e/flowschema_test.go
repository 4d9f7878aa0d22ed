// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kustomize/api/provider"

	"github.com/knshard/knshard/test/internal/rig"
)

func TestFlowSchemaKeepsLeasesMovingWhenWorkloadsAreShutOut(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	text, err := os.ReadFile(filepath.Join(rig.Root(), "config", "flowschema.yaml"))
	rig.Check(t, err)
	resources, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
	rig.Check(t, err)
	apply(c, resources)
	flow := c.Kube.FlowcontrolV1()

	kubeconfig := c.ServiceAccount("sample")
	grant(c, "sample", rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}})
	keys := c.Populate(rig.Tenants(10), 1, rig.Busy)
	a := c.Leased("a", "--passive", "KUBECONFIG="+kubeconfig)
	c.WaitResumed(keys, time.Time{}, a)

	// A level with no seats runs one request at a time. With that one taken, it
	// stands for a workload-low that is full.
	_, err = flow.PriorityLevelConfigurations().Create(t.Context(), &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "full"},
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{Type: flowcontrolv1.PriorityLevelEnablementLimited, Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
			NominalConcurrencyShares: new(int32(0)), BorrowingLimitPercent: new(int32(0)),
			LimitResponse: flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject},
		}},
	}, metav1.CreateOptions{})
	rig.Check(t, err)
	accounts, err := flow.FlowSchemas().Get(t.Context(), "service-accounts", metav1.GetOptions{})
	rig.Check(t, err)
	accounts.Annotations[flowcontrolv1.AutoUpdateAnnotationKey], accounts.Spec.PriorityLevelConfiguration.Name = "false", "full"
	_, err = flow.FlowSchemas().Update(t.Context(), accounts, metav1.UpdateOptions{})
	rig.Check(t, err)

	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	rig.Check(t, err)
	client, err := rest.HTTPClientFor(cfg)
	rig.Check(t, err)
	request := func(method, path string, body io.Reader) (status int) {
		req, _ := http.NewRequestWithContext(t.Context(), method, strings.TrimSuffix(cfg.Host, "/")+path, body)
		resp, err := client.Do(req)
		if err != nil {
			return 0
		}
		defer resp.Body.Close()
		return resp.StatusCode
	}
	wantRefused := func(what, path string) {
		rig.Eventually(t, what+" are refused", func() error {
			// A write whose body has not come takes the seat, if that is free.
			body, sender := io.Pipe()
			t.Cleanup(func() { _ = sender.Close() })
			go request(http.MethodPost, "/api/v1/namespaces/default/configmaps", body)
			rig.Sleep(t, rig.RetryPeriod)
			return equal(request(http.MethodGet, path, nil), http.StatusTooManyRequests)
		})
	}
	wantRefused("the account's other requests", "/api/v1/configmaps")
	rig.Sleep(t, 2*leaseDuration)
	c.WaitResumed(keys, time.Now(), a)
	wantUndisturbed(t, a)

	rig.Check(t, flow.FlowSchemas().Delete(t.Context(), "knshard-sample-leases", metav1.DeleteOptions{}))
	wantRefused("without the FlowSchema, its Lease requests", "/apis/coordination.k8s.io/v1/namespaces/"+rig.SystemNamespace+"/leases")
}
