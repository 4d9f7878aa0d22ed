// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"context"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestTimingIsRefusedJustWhenStockRefusesIt(t *testing.T) {
	for _, tc := range []struct {
		seconds [3]float64
		want    string
	}{
		{[3]float64{60, 40, 10}, ""},
		{[3]float64{60, 59, 45}, ""},
		{[3]float64{15, 14, 11}, ""},
		{[3]float64{0.5, 0.3, 0.1}, ""},
		{[3]float64{60, 60, 10}, "renew-deadline (1m0s)"},
		{[3]float64{-1, 40, 10}, "lease-duration (-1s)"},
		{[3]float64{60, 0, 10}, "renew-deadline (0s)"},
		{[3]float64{60, 40, 0}, "retry-period (0s)"},
		{[3]float64{60, 40, 35}, "retry-period (35s) must be short"},
	} {
		d := func(i int) time.Duration { return time.Duration(tc.seconds[i] * float64(time.Second)) }
		err := Timing{LeaseDuration: d(0), RenewDeadline: d(1), RetryPeriod: d(2)}.Validate()
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Validate(%v) = %v, want %q", tc.seconds, err, tc.want)
		}
		_, stockErr := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			LeaseDuration: d(0), RenewDeadline: d(1), RetryPeriod: d(2),
			Lock:      &resourcelock.LeaseLock{LockConfig: resourcelock.ResourceLockConfig{Identity: "stock"}},
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
		})
		if (err == nil) != (stockErr == nil) {
			t.Errorf("Validate(%v) = %v, and stock says %v", tc.seconds, err, stockErr)
		}
	}
}
