// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"fmt"
	"log/slog"
	"time"

	"k8s.io/client-go/tools/leaderelection"
)

// Timing holds the durations of stock's election, and the drain limit.
type Timing struct {
	// LeaseDuration is how long a bucket must go unrenewed before it is fenced.
	LeaseDuration time.Duration
	// RenewDeadline is how long a renewal lets a replica admit keys.
	RenewDeadline time.Duration
	// RetryPeriod is the longest time between renewals.
	RetryPeriod time.Duration
	// DrainLimit is how long a handover waits for reconciles before it cancels them.
	DrainLimit time.Duration
}

// These times follow from no setting.
const (
	// ErrorPause is the longest wait before a failed request is made again.
	ErrorPause = 500 * time.Millisecond
	// minAnswerTime is how long a live peer may take to answer, on a fast server.
	minAnswerTime = 1500 * time.Millisecond
	// cancelGrace is how long a drain waits for the reconciles that it has cancelled.
	cancelGrace = time.Second
	// exitPatience is how long a replica that has drained tries to hand over at least.
	exitPatience = 5 * time.Second
)

// Validate refuses what client-go's leader election refuses, and nothing more.
func (t Timing) Validate() error {
	switch {
	case t.RetryPeriod <= 0:
		return fmt.Errorf("retry-period (%v) must be positive", t.RetryPeriod)
	case t.RenewDeadline >= t.LeaseDuration:
		return fmt.Errorf("renew-deadline (%v) must be shorter than lease-duration (%v)", t.RenewDeadline, t.LeaseDuration)
	case t.RenewDeadline <= time.Duration(leaderelection.JitterFactor*float64(t.RetryPeriod)):
		return fmt.Errorf("retry-period (%v) must be shorter than %v, to leave time for a renewal within renew-deadline (%v)",
			t.RetryPeriod, time.Duration(float64(t.RenewDeadline)/leaderelection.JitterFactor).Round(time.Millisecond), t.RenewDeadline)
	}
	return nil
}

// validity is the renew deadline that is safe among clocks that drift.
func (t Timing) validity() time.Duration {
	return min(t.RenewDeadline, withDrift(t.LeaseDuration))
}

// period is the time between renewals. It leaves room for both the renewal and
// the list after it to hang once.
func (t Timing) period() time.Duration {
	return min(t.RetryPeriod, t.validity()/3)
}

// exitLimit is how long a replica tries to leave in order.
func (t Timing) exitLimit() time.Duration {
	return t.DrainLimit + cancelGrace + exitPatience
}

func (t Timing) warnOfChanges(log *slog.Logger) {
	if t.validity() < t.RenewDeadline {
		log.Warn("Shortening renew-deadline to four fifths of lease-duration, to allow for clocks that drift", "configured", t.RenewDeadline, "used", t.validity())
	}
	if t.period() < t.RetryPeriod {
		log.Info("Shortening retry-period to a third of the renew deadline, to leave time for a retry", "configured", t.RetryPeriod, "used", t.period())
	}
}

// WorkWindow is how far back reconciles count towards the load.
func (t Timing) WorkWindow() time.Duration {
	return 2 * t.LeaseDuration
}

func (t Timing) errorPause() time.Duration {
	return min(ErrorPause, t.period()/2)
}

// withDrift shortens a wait that another machine times, so that it ends here
// first even if that machine's clock runs a fifth faster.
func withDrift(d time.Duration) time.Duration {
	return d / 5 * 4
}

// seconds rounds up, since a Lease states whole seconds.
func seconds(d time.Duration) *int32 {
	return new(int32((d + time.Second - 1) / time.Second))
}
