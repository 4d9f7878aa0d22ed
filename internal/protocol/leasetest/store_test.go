// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package leasetest

import "testing"

// The same contract runs against the real server in test/e2e.
func TestStoreKeepsTheContract(t *testing.T) {
	Contract(t, NewStore())
}
