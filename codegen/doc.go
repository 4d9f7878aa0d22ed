// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package codegen generates sharded informer factories for a clientset. It is
// the body of the injection-gen-shard command, which docs/generator.md describes.
package codegen
