// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package lease runs one replica's part in the protocol that assigns hash
// ranges through Leases. docs/design.md explains the protocol.
//
// A Replica starts no goroutine and reads no clock but its Config's, so the
// simulation in this package's tests runs the same code as a real process.
package lease

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/knshard/knshard/internal/balance"
	"github.com/knshard/knshard/internal/gate"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/table"
)

// Store is the Leases of the system namespace. Its requests must time out.
type Store interface {
	Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error)
	List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Caches are the replica's sharded informers. No method may block.
type Caches interface {
	// Hold sets the ranges to cache, and starts a fresh read of the new ones.
	Hold(hashrange.Set)
	// Synced returns the held ranges that every cache has read, and why the rest is late.
	Synced() (hashrange.Set, error)
	// Load returns what is cached in ranges, and the largest namespace there.
	Load(ranges hashrange.Set) (points balance.Points, largest string)
	// Survey starts counting the cluster's objects, or returns the count once it
	// is done. A count that failed has no points.
	Survey() (points balance.Points, done bool)
	// Fallback reports whether the caches filter in the client.
	Fallback() bool
}

// Listener hears what a Replica does. No method may block.
type Listener interface {
	// Admitted says that keys in ranges may have been skipped until now.
	Admitted(ranges hashrange.Set)
	// Lost says that ranges are no longer this replica's.
	Lost(ranges hashrange.Set)

	Drained(took time.Duration)
	Filled(took time.Duration)
	Fenced()
	RenewalFailed()
}

// Clock is the time that a Replica lives by.
type Clock interface {
	gate.Clock
	// Sleep returns after d, on a value from wake, or when ctx is done.
	Sleep(ctx context.Context, d time.Duration, wake <-chan struct{})
}

// SystemClock is the Clock of the machine.
type SystemClock struct {
	gate.SystemClock
}

// Sleep implements Clock.
func (SystemClock) Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}

// Config describes a Replica.
type Config struct {
	Component table.Component
	Namespace string
	Key       hashrange.Key
	Timing    Timing
	// Pod names this process in its Lease.
	Pod string
	// Guards are the Leases that stock replicas of the component compete for.
	Guards []string

	Store    Store
	Caches   Caches
	Gate     *gate.Gate
	Listener Listener
	Clock    Clock
	Log      *zap.SugaredLogger
	// Wake prompts a turn. It needs a buffer of one.
	Wake Signal
	// NewSuffix returns a random suffix for a bucket Lease's name.
	NewSuffix func() string
}

// Signal wakes a loop. Signals that it has not yet taken count as one.
type Signal chan struct{}

// Raise sends the signal. It does not block.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Timing holds the durations of config-leader-election, and the drain limit.
type Timing struct {
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	DrainLimit                                time.Duration
}

const (
	// gatherPeriod is how long a cold start waits for one more replica.
	gatherPeriod = 3 * time.Second
	// cancelGrace is how long a drain waits for the reconciles that it has cancelled.
	cancelGrace = time.Second
	// exitPatience is how long a drained replica tries to hand over before it exits regardless.
	exitPatience = 5 * time.Second
	// errorPause is the longest wait after a failed request.
	errorPause = 500 * time.Millisecond
)

// Validate says which setting makes the protocol impossible, if one does.
func (t Timing) Validate() error {
	switch {
	case t.LeaseDuration < time.Second:
		return fmt.Errorf("lease-duration (%v) must be at least 1s, because a Lease stores whole seconds", t.LeaseDuration)
	case t.RetryPeriod <= 0:
		return fmt.Errorf("retry-period (%v) must be positive", t.RetryPeriod)
	case t.RenewDeadline >= t.LeaseDuration:
		return fmt.Errorf("renew-deadline (%v) must be shorter than lease-duration (%v)", t.RenewDeadline, t.LeaseDuration)
	case float64(t.validity()) <= leaderelection.JitterFactor*float64(t.RetryPeriod):
		return fmt.Errorf("retry-period (%v) must be shorter than %v, to leave time for a renewal within renew-deadline (%v) and lease-duration (%v)",
			t.RetryPeriod, time.Duration(float64(t.validity())/leaderelection.JitterFactor).Round(time.Millisecond), t.RenewDeadline, t.LeaseDuration)
	}
	return nil
}

// validity is how long a renewal lets a replica admit keys.
func (t Timing) validity() time.Duration {
	return min(t.RenewDeadline, withDrift(t.LeaseDuration))
}

// withDrift shortens a wait that another machine times, so that it ends here
// first even if that machine's clock runs a fifth faster.
func withDrift(d time.Duration) time.Duration {
	return d / 5 * 4
}

func seconds(d time.Duration) *int32 {
	return new(int32((d + time.Second - 1) / time.Second))
}
