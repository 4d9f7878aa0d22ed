// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// which returns the pod that "which" names.
func (p plugin) which(args ...string) string {
	p.t.Helper()
	var got struct{ Pod string }
	rig.Check(p.t, json.Unmarshal([]byte(p.output(append([]string{"which", "-o=json"}, args...)...)), &got))
	return got.Pod
}

// Under the UID key and the owner key, Secrets and Namespaces are whole. Under the namespace key, Namespaces are.
func TestWhichNamesTheReconcilingPodOfEveryKey(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"namespace": "--by-uid=false", "uid": "--by-uid", "owner": "--by-owner"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{})
			namespaces := scattered(18)
			keys := c.Populate(namespaces, 1, rig.Busy)
			total := len(keys)
			for _, namespace := range namespaces {
				_, err := c.Kube.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{})
				rig.Check(t, err)
				keys = append(keys, "secrets/"+namespace+"/s", "namespaces/"+namespace)
			}
			for _, pod := range []string{"a", "b", "c"} {
				c.Leased(pod, flag, "--passive", "--built-in")
			}
			c.WaitLevel(total, c.Replicas...)
			before, p := c.WaitQuiet(), newPlugin(t, c)
			c.WaitResumed(keys, time.Now(), c.Replicas...)

			pods := sets.New[string]()
			for key, runs := range rig.Runs(c.Replicas...) {
				subject := strings.Split(key, "/")
				if subject[0] != "secrets" && subject[0] != "namespaces" {
					subject = append([]string{"widget"}, subject...)
				}
				forms := [][]string{{strings.Join(subject, "/"), inSystem}}
				if len(subject) == 3 {
					forms = append(forms, []string{subject[0] + "/" + subject[2], "-n", subject[1]})
				}
				if len(subject) == 3 && name == "namespace" {
					forms = append(forms, []string{subject[1]})
				}
				want := runs[len(runs)-1].Replica.Name
				for _, form := range forms {
					if got := p.which(form...); got != want {
						t.Errorf("which %v names %s, but %s reconciles it", form, got, want)
					}
				}
				pods.Insert(want)
			}
			if after, err := c.Table(); err != nil || after.Epoch != before.Epoch || pods.Len() != 3 {
				t.Errorf("nothing is shown: the epoch went from %d to %d, and the keys are with %v: %v", before.Epoch, after.Epoch, sets.List(pods), err)
			}
			whole := map[bool]string{true: "Kept whole: namespaces", false: "namespaces, secrets"}
			p.shows(whole[name == "namespace"])
		})
	}
}

// The roles here are those that docs/operating.md lists.
func TestCommandsAsKubectlUsersTypeThem(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate([]string{"one"}, 3, samplev1.WidgetSpec{})
	c.Populate([]string{"two"}, 1, samplev1.WidgetSpec{})
	p := newPlugin(t, c)
	p.fails("no controller runs in lease mode", "status", "-A")
	p.fails("no controller runs in lease mode", "which", "one")
	a := c.Leased("a", "--passive")
	a.WaitForLog("Synced rows")

	for _, args := range [][]string{
		{"widget", "w0", "-n", "one"}, {"Widgets.v1.sample.knshard.github.io/w0", "--namespace=two"}, {"widget/w2", "-A"}, {"widget/w2", inSystem}, {"ns/one"},
		{" one "}, {"widget/w0", "-n", "one", "--component", rig.SystemNamespace + "/Sample"},
	} {
		if got := p.which(args...); got != "a" {
			t.Errorf("which %v names %q", args, got)
		}
	}
	if got := p.output("which", "widgets", "-n", "one"); !strings.Contains(got, `There is no namespace "widgets"`) {
		t.Errorf("which takes a resource for a namespace in silence:\n%s", got)
	}
	p.fails(`namespace "two" has no widgets`, "which", "widget/w2", "-n", "two")
	p.fails("pass -n with its namespace, or -A", "which", "widget/w2")
	p.fails("one object at a time", "which", "widget/w0", "widget/w1", "-n", "one")
	p.fails("is not NAME or NAMESPACE/NAME", "status", "/sample")
	p.fails("cannot be used with --watch", "status", "--check", "-w")
	for want, args := range map[string][]string{"3 objects in namespace one,": {"-n", "one"}, "4 objects,": {}, "4 objects, sharded": {"-n", "one", "-A"}} {
		if got := p.output(append([]string{"plan", "widgets", "--replicas=2"}, args...)...); !strings.HasPrefix(got, want) {
			t.Errorf("plan %v:\n%s", args, got)
		}
	}

	c.CreateNamespaces("elsewhere")
	c.Leased("b", "--passive", "SYSTEM_NAMESPACE=elsewhere").WaitForLog("Synced rows")
	var all struct{ Items []struct{ Namespace string } }
	if err := json.Unmarshal([]byte(p.output("status", "-A", "--check", "-o=json")), &all); err != nil || len(all.Items) != 2 {
		t.Errorf("status -A has %v, %v", all.Items, err)
	}
	p.fails("choose one of elsewhere/sample, knshard-sample/sample", "which", "widget/w0", "-n", "one")
	if got := p.which("widget/w0", "-n", "one", "--component=elsewhere/sample"); got != "b" {
		t.Errorf("which names %q in the other namespace", got)
	}

	a.Stop()
	for _, args := range [][]string{{"-A"}, {inSystem}} {
		out := p.output(append([]string{"status"}, args...)...)
		_, _, err := p.run(append([]string{"status", "--check"}, args...)...)
		if err == nil || err.Error() != "exit status 2" || !strings.Contains(out, "Needs attention: No replica is running") {
			t.Errorf("with no replica, --check gives %v for:\n%s", err, out)
		}
	}

	// This user may list one namespace's Leases, and get Widgets.
	role := metav1.ObjectMeta{Name: "on-call"}
	_, err := c.Kube.RbacV1().Roles("elsewhere").Create(t.Context(), &rbacv1.Role{ObjectMeta: role, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"list"}},
	}}, metav1.CreateOptions{})
	rig.Check(t, err)
	_, err = c.Kube.RbacV1().RoleBindings("elsewhere").Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: role, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: rig.SystemNamespace, Name: role.Name}},
	}, metav1.CreateOptions{})
	rig.Check(t, err)
	p.kubeconfig = c.Grant(role.Name, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"widgets"}, Verbs: []string{"get"}})
	rig.Eventually(t, "the roles hold", func() error {
		_, _, err := p.run("which", "widget/w0", "-n", "one", "--component=elsewhere/sample")
		return err
	})
	p.output("status", "--check", "-n", "elsewhere")
	p.output("which", "namespace/one", "-n", "elsewhere")
	p.fails("pass --component NAMESPACE/NAME", "which", "widget/w0", "-n", "one")
	p.fails("is forbidden", "status", "-A")
}

func TestStatusGoesByTheServersClock(t *testing.T) {
	t.Parallel()
	s := steady(t, rig.Options{}, 1)
	p, proxy := newPlugin(t, s.Cluster), s.Proxy()
	p.kubeconfig = s.WriteKubeconfig(proxy.Config)
	p.shows("Active")
	// To the plugin, this is a machine whose clock is an hour behind the cluster's, with a replica that died an hour ago.
	proxy.Set(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		return false
	})
	p.shows("60m ago", "Expired")
}
