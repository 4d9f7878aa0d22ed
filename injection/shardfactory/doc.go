// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package shardfactory is what the output of injection-gen-shard calls. Other
// code has no need of it.
//
// A generated factory wraps a stock one. It describes its clientset to Replace, and
// asks the resulting Factory for an informer before it lets the stock one make it.
package shardfactory
