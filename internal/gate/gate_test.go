// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package gate

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/internal/hashrange"
)

var (
	low  = hashrange.Set{{First: 0, Last: 9}}
	high = hashrange.Set{{First: 10, Last: 19}}
	both = low.Union(high)
)

func TestOpenReportsWhatBecameAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(SystemClock{}, func() {})
		for _, step := range []struct {
			name       string
			wait       time.Duration
			open, want hashrange.Set
		}{
			{"first", 0, low, low},
			{"renewed", time.Second, low, nil},
			{"gained", time.Second, both, high},
			{"after a lapse", time.Hour, both, both},
		} {
			time.Sleep(step.wait)
			if got := g.Open(step.open, time.Now().Add(time.Minute)); !got.Equal(step.want) {
				t.Errorf("%s: Open() = %v, want %v", step.name, got, step.want)
			}
		}
	})
}

func TestExpiryClosesAndCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(SystemClock{}, func() {})
		g.Open(low, time.Now().Add(time.Second))
		ctx, _ := g.Enter(t.Context(), 1, "a")
		g.Open(low, time.Now().Add(time.Minute))
		time.Sleep(30 * time.Second)
		if ctx.Err() != nil {
			t.Fatal("a renewal did not keep the reconcile alive")
		}
		time.Sleep(31 * time.Second)
		if cause := context.Cause(ctx); !errors.Is(cause, ErrExpired) {
			t.Errorf("cause = %v, want %v", cause, ErrExpired)
		}
		if _, ticket := g.Enter(t.Context(), 1, "a"); ticket != nil {
			t.Error("a key was admitted after expiry")
		}
	})
}

func TestDrain(t *testing.T) {
	drained := 0
	g := New(SystemClock{}, func() { drained++ })
	g.Open(both, time.Now().Add(time.Hour))
	keptCtx, kept := g.Enter(t.Context(), 1, "kept")
	givenCtx, given := g.Enter(t.Context(), 11, "given")

	g.Close(high)
	if g.Admits(11) || !g.Admits(1) || givenCtx.Err() != nil {
		t.Fatal("Close must stop admitting its ranges, and do nothing else")
	}
	if diff := cmp.Diff([]string{"given"}, g.Running(high)); diff != "" {
		t.Errorf("Running (-want +got):\n%s", diff)
	}
	g.Cancel(high, errors.New("limit"))
	if givenCtx.Err() == nil || keptCtx.Err() != nil {
		t.Error("Cancel must cancel the reconciles in its ranges, and no others")
	}
	kept.Leave()
	given.Leave()
	if running := g.Running(both); drained != 1 || len(running) != 0 {
		t.Errorf("drained was called %d times and %v run, want once and none", drained, running)
	}
}

func TestAdmissionCheckDoesNotAllocate(t *testing.T) {
	g := New(SystemClock{}, func() {})
	g.Open(low, time.Now().Add(time.Hour))
	if n := testing.AllocsPerRun(100, func() {
		g.Admits(hashrange.Hash("tenant-001"))
		g.Enter(t.Context(), 11, "refused")
	}); n != 0 {
		t.Errorf("%v allocations, want none", n)
	}
}
