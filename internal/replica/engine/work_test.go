// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"math"
	"testing"
	"time"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

func TestStrain(t *testing.T) {
	// Each of these is the part of every second that goes to it.
	for name, tc := range map[string]struct{ own, catchingUp, givenAway, workers, limit, want float64 }{
		"idle":                 {limit: 0.5},
		"by the workers":       {own: 1, workers: 0.5, limit: 0.1, want: 0.5},
		"by the rate limit":    {own: 0.1, workers: 0.05, limit: 0.8, want: 0.8},
		"a burst is no more":   {own: 0.1, limit: 1.5, want: 1},
		"catching up":          {own: 0.2, catchingUp: 1.8, workers: 1, limit: 1, want: 0.1},
		"rows that have moved": {own: 1, givenAway: 1, workers: 1, want: 0.5},
	} {
		now, m := time.Now(), workMeter{slotLength: 10 * time.Second}
		seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
		for range 100 {
			now = now.Add(time.Second)
			m.add(now, 1, seconds(tc.own), false)
			m.add(now, 1, seconds(tc.catchingUp), true)
			m.add(now, 2, seconds(tc.givenAway), false)
			m.occupy(now, "workers", seconds(tc.workers))
			m.occupy(now, "limit", seconds(tc.limit))
		}
		if got := m.strain(now, hashrange.Set{{First: 1, Last: 1}}); math.Abs(got-tc.want) > 0.03 {
			t.Errorf("%s: the strain is %.2f, want %.2f", name, got, tc.want)
		}
	}
}
