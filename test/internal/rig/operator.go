// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import (
	"path/filepath"
)

// ControllerRuntime is a version to build the sample operator with.
type ControllerRuntime struct {
	version string
	// edits take the test module's go.mod there.
	edits []string
	build func(t T, module, pkg, name string, flags ...string) string
}

// These are the ends of what ctrlshard supports. The oldest has the versions of its own go.mod,
// and no race detector, since each version is a build of all of client-go.
var (
	NewestControllerRuntime = ControllerRuntime{"newest", []string{"-require=sigs.k8s.io/controller-runtime@v0.25.3"}, buildLikeThis}
	OldestControllerRuntime = ControllerRuntime{"oldest", []string{
		"-replace=sigs.k8s.io/controller-runtime=sigs.k8s.io/controller-runtime@v0.23.3",
		"-replace=k8s.io/client-go=k8s.io/client-go@v0.35.8",
		"-replace=k8s.io/api=k8s.io/api@v0.35.8",
		"-replace=k8s.io/apiextensions-apiserver=k8s.io/apiextensions-apiserver@v0.35.8",
		"-replace=k8s.io/apimachinery=k8s.io/apimachinery@v0.36.4",
	}, Build}
)

// Build builds the sample operator.
func (v ControllerRuntime) Build(t T) string {
	t.Helper()
	module := filepath.Join(Root(), "test")
	return v.build(t, module, "./sample/cmd/operator", "operator-"+v.version, "-mod=mod", "-modfile="+editedModfile(t, module, v.edits...))
}

// Operator starts a replica of the sample operator.
func (c *Cluster) Operator(name string, args ...string) *Replica {
	c.T.Helper()
	return c.ReplicaOf(NewestControllerRuntime.Build(c.T), name, args...)
}
