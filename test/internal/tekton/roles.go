// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package tekton

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

const account = "tekton-pipelines-controller"

// grantReleaseRoles returns the kubeconfig of an account with the roles that
// the release binds to its controller. They have no right to Namespaces.
func (c *Cluster) grantReleaseRoles(manifests string) (kubeconfig string) {
	c.T.Helper()
	name, rbac := metav1.ObjectMeta{Name: account}, c.Kube.RbacV1()
	rules := c.readRules(filepath.Join(manifests, "200-role.yaml"), account, "tekton-pipelines-leader-election")
	_, err := rbac.Roles(rig.SystemNamespace).Create(c.T.Context(), &rbacv1.Role{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{})
	rig.Check(c.T, err)
	_, err = rbac.RoleBindings(rig.SystemNamespace).Create(c.T.Context(), &rbacv1.RoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: account},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account}},
	}, metav1.CreateOptions{})
	rig.Check(c.T, err)
	return c.Grant(account, c.readRules(filepath.Join(manifests, "200-clusterrole.yaml"), account+"-cluster-access", account+"-tenant-access")...)
}

// readRules returns the rules of the named roles in a file.
func (c *Cluster) readRules(file string, names ...string) (rules []rbacv1.PolicyRule) {
	c.T.Helper()
	text, err := os.ReadFile(file)
	rig.Check(c.T, err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var role rbacv1.Role
		if rig.Check(c.T, yaml.Unmarshal([]byte(document), &role)); slices.Contains(names, role.Name) {
			rules = append(rules, role.Rules...)
		}
	}
	return rules
}
