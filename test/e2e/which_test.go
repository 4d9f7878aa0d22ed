// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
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
				if len(subject) == 3 && subject[0] == "widget" && name != "uid" {
					forms = append(forms, []string{key})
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
	checkKubectlForms(p, c)
	p.fails(`namespace "two" has no widgets`, "which", "widget/w2", "-n", "two")
	p.fails("pass -n with its namespace, or -A", "which", "widget/w2")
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

// checkKubectlForms needs the Widgets one/w0 to one/w2 and two/w0, on the replica a.
func checkKubectlForms(p plugin, c *rig.Cluster) {
	t := p.t
	rig.Check(t, c.PatchWidget("one/w1", `{"metadata":{"labels":{"tier":"gold"}}}`))
	c.CreateNamespaces("secrets")
	const subjects, counts = "-o=jsonpath={.items[*].subject}", "-o=jsonpath={.counts[*].objects}"
	for command, want := range map[string]string{
		"which widgets -n one " + subjects:                                            "widgets/w0 widgets/w1 widgets/w2",
		"which widgets -A --field-selector metadata.name=w0 " + subjects:              "widgets/one/w0 widgets/two/w0",
		"which widgets,secrets -n one -l tier=gold " + subjects:                       "widgets/w1",
		"which widget w0 w1 -n one " + subjects:                                       "widget/w0 widget/w1",
		"which widget/w0 widget/w1 -n one " + subjects:                                "widget/w0 widget/w1",
		"which one two " + subjects:                                                   "one two",
		"which one/w0 -o jsonpath={.pod}":                                             "a",
		"which secrets -o go-template={{.subject}}":                                   "secrets",
		"which secrets -n one":                                                        "",
		"status -A -o jsonpath={.items[0].replicas[0].pod}":                           "a",
		"plan all --replicas 2 -o jsonpath={.resources[0]}":                           "pods",
		"plan widgets,ns --replicas 2 -o jsonpath={.counts[1].whole}":                 "true",
		"plan widgets,secrets -l widgets:tier --replicas 2 " + counts:                 "1 0",
		"plan widgets -l !tier -l widget:other!=x --replicas 2 " + counts:             "3",
		"plan widgets --field-selector metadata.namespace=one --replicas 2 " + counts: "3",
	} {
		if got := p.output(strings.Fields(command)...); got != want {
			t.Errorf("%s prints %q, want %q", command, got, want)
		}
	}
	if got := p.output("status", inSystem, "--no-headers"); strings.Count(got, "\n") != 1 || strings.Fields(got)[1] != "a" {
		t.Errorf("with no headers, the status is %q", got)
	}
	if _, log, err := p.run("status", inSystem, "-v", "6"); err != nil || !strings.Contains(log, "/leases") {
		t.Errorf("-v 6 logs %q: %v", log, err)
	}
	if out, message, err := p.run("which", "widget", "w0", "absent", "-n", "one"); err == nil || !strings.Contains(out, "widget/w0") || !strings.Contains(message, `"absent"`) {
		t.Errorf("with one object of two, which prints %q and %q: %v", out, message, err)
	}
	if own, replica := p.output("version", "-o=name"), p.output("status", inSystem, "-o=jsonpath={.replicas[0].version}"); len(own) < 2 || replica == "" {
		t.Errorf("the plugin's version is %q, and the replica's %q", own, replica)
	}
	p.fails(`no resource "widgetz"`, "which", "widgetz", "-n", "one")
	p.fails(`no resource "widgetz"`, "which", "widgetz", "w0")
	p.fails(`no resource "widgetz"`, "which", "widgetz/w0")
	p.fails("not among the resources", "plan", "widgets", "-l", "pods:a=b", "--replicas=2")
	p.fails("name is missing", "plan", "widgets", "-l", ":a=b", "--replicas=2")
	p.fails("is not valid", "plan", "widgets", "-l", "widgets:a b", "--replicas=2")
	p.fails("unclosed action", "status", inSystem, "-o", "jsonpath={.a")
}

// The proxy gives the server another clock than the one that the replica and the plugin share.
func TestStatusIsTrueWhateverTheClocks(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{})
	c.Populate(rig.Tenants(1), 1, samplev1.WidgetSpec{})
	p, proxy := newPlugin(t, c), c.Proxy()
	p.kubeconfig = c.WriteKubeconfig(proxy.Config)
	check := func(what, want string) {
		rig.Eventually(t, "--check says that "+what, func() error {
			_, _, err := p.run("status", inSystem, "--check")
			return equal(fmt.Sprint(err), want)
		})
	}
	setServersClock := func(ahead time.Duration) {
		proxy.Switch(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
			return false
		})
	}
	// An hour is longer than any wait here, so no check passes merely because time does.
	setServersClock(time.Hour)
	a := c.Leased("a", "--passive", proxy.Env)
	check("it works", "<nil>")
	setServersClock(-time.Hour)
	rig.Eventually(t, "it has seen the clock change", func() error {
		_, report, err := c.Bucket("a")
		return errors.Join(err, equal(report.Ahead() > 0, true))
	})
	check("it still works", "<nil>")
	a.Kill()
	check("it is dead", "exit status 2")
}
