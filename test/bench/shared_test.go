// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"testing"

	"golang.org/x/time/rate"

	"github.com/knshard/knshard/test/internal/rig"
)

// BenchmarkSharedNamespace has each of 10,000 Widgets refer to one of the same namespace. That
// has just the one, and it does not change, so the figures are those apart from that namespace.
func BenchmarkSharedNamespace(b *testing.B) {
	bed := newBed(b, rig.Options{})
	bed.measureEmpty(stock, leases, excluding)
	bed.peer = bed.Populate([]string{"shared"}, 1, rig.Sized(bed.payload))[0]
	bed.grow(10_000)
	// A Widget grows at its first update, which would count against the later variants.
	bed.churn(len(bed.keys), rate.Inf)
	var one figures
	bed.eachGate(func(gate rig.Gate) {
		variant := excluding
		if gate == rig.GateOn {
			variant = leases
			one = bed.cost(stock, 1)
		}
		f := bed.cost(variant, 4)
		publish(b, "N=4/variant="+variant, figures{
			"read/stock": f["churn-MB"] / one["churn-MB"], "start/stock": f["start-MB"] / one["start-MB"],
			"heaviest/stock": f["heaviest-heap-MB"] / one["heap-MB"],
		}, figures{"read/stock": 1.1})
	})
}
