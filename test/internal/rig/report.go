// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package rig

import "testing"

// Report reports a benchmark's figure, and says so if it is above its target.
// That does not fail the benchmark, whose other figures would then be lost.
func Report(b *testing.B, unit string, value, target float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
	if value > target {
		b.Logf("MISSED: %.3f %s, target %.3f", value, unit, target)
	}
}
