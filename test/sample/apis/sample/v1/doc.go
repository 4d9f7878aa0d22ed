// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// +k8s:deepcopy-gen=package
// +groupName=sample.knshard.github.io

// Package v1 is the API of the sample controller.
package v1
