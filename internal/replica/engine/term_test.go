// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

func TestTerm(t *testing.T) {
	hash := hashrange.UID.Leader()
	lead := hashrange.Set{{First: hash, Last: hash}}
	drain := func(f *fixture) { f.assign(lead, nil) }
	for name, tc := range map[string]struct {
		then func(*fixture)
		// want is whether it is recalled, and why it is lost.
		want string
	}{
		"renewed": {func(f *fixture) { f.assign(lead, lead) }, "false <nil>"},
		"stale cache": {func(f *fixture) {
			f.status.FailingSince = time.Now().Add(-time.Hour)
			f.Refresh()
		}, "false <nil>"},
		"drained":     {drain, "true <nil>"},
		"drain limit": {func(f *fixture) { drain(f); f.Cancel(lead, errors.New("too long")) }, "true too long"},
		"taken away":  {func(f *fixture) { f.assign(nil, nil) }, "false moved"},
		"not renewed": {func(*fixture) { time.Sleep(2 * time.Minute) }, fmt.Sprint("false ", ErrExpired)},
		"drained to stay": {func(f *fixture) {
			f.Assign(protocol.Assignment{Staying: lead, Until: time.Now().Add(time.Minute)})
			f.Cancel(lead, errors.New("too long"))
		}, "false <nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				term := f.Campaign()
				f.assign(lead, lead)
				if term.Begun.Err() != nil {
					t.Fatal("it has begun before the caches have synced")
				}
				f.status.Synced = lead
				f.Refresh()
				if term.Begun.Err() == nil || !f.Pinned().Equal(lead) {
					t.Fatalf("it has not begun, or has pinned %v", f.Pinned())
				}
				f.wantHeard(fmt.Sprint("promote ", hash, "-", hash))
				tc.then(f)
				if got := fmt.Sprint(term.Recalled.Err() != nil, context.Cause(term.Lost)); got != tc.want {
					t.Errorf("got %q, want %q", got, tc.want)
				}
				synctest.Wait()
				if held := len(f.Busy(lead)) > 0; held == (name == "drained to stay") {
					t.Errorf("a drain waits for it: %t", held)
				}
				term.End()
				if busy := f.Busy(lead); len(busy) > 0 {
					t.Errorf("a drain waits for %q", busy)
				}
			})
		})
	}
}
