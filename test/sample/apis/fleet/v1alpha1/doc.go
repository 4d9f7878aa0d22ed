// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// +k8s:deepcopy-gen=package
// +groupName=fleet.knshard.github.io
// +groupGoName=FleetOps

// Package v1alpha1 is a second group, with the kinds of type that a generator can trip over.
package v1alpha1
