// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package replica

import (
	"fmt"
	"testing"
)

func TestParsePath(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces/a/secrets/x":               "secrets a/x",
		"/apis/apps/v1/namespaces/a/deployments":       "deployments.apps the namespace a",
		"/apis/apps/v1/namespaces/a/deployments/x/api": "deployments.apps a/x",
		"/api/v1/namespaces/a":                         "namespaces a",
		"/api/v1/pods":                                 "pods the cluster's scope",
		"/apis/apps/v1":                                "",
		"/version":                                     "",
		"":                                             "",
	} {
		got := ""
		if resource, scope, ok := parsePath(path); ok {
			got = fmt.Sprint(resource, " ", scope)
		}
		if got != want {
			t.Errorf("parsePath(%q) = %q, want %q", path, got, want)
		}
	}
}
