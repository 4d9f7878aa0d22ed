// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package sharding

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWithoutADecorator(t *testing.T) {
	opts := metav1.ListOptions{ShardSelector: "mine"}
	TweakListOptions(t.Context())(&opts)
	if opts.ShardSelector != "mine" || GetShardSelector(t.Context()) != "" || !Owns(t.Context(), &corev1.Pod{}) {
		t.Errorf("with sharding off, everything is owned and no option changes; got %+v", opts)
	}
}

func TestStatefulSetSelector(t *testing.T) {
	for _, tc := range []struct {
		pod  string
		key  Key
		n    int
		want string
	}{
		{"web-1", UIDKey, 2, "uid, '0x8000000000000000', '0x10000000000000000'"},
		{"my-2-web-0.svc-7.ns\n", NamespaceKey, 2, "namespace, '0x0000000000000000', '0x8000000000000000'"},
		{"web-2", UIDKey, 2, "shard 2 of 2"},
		{"web-0", UIDKey, 0, "one at least"},
		{"web-0", "name", 2, `the key "name"`},
		{"web-0", "owner", 2, `the key "owner"`},
		{"web-6d4f8b7c9-x2x7q", UIDKey, 2, "does not end in an ordinal"},
		{"7", UIDKey, 9, "does not end in an ordinal"},
	} {
		t.Setenv("POD_NAME", tc.pod)
		got, err := StatefulSetSelector(tc.key, tc.n)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("pod %q of %d: got %q, want %q", tc.pod, tc.n, got, tc.want)
		}
	}
}
