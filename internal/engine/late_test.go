// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"testing"
	"time"

	"github.com/knshard/knshard/internal/coordinator"
	"github.com/knshard/knshard/internal/hashrange"
	"github.com/knshard/knshard/internal/shardcache"
)

func TestLateCacheCountsOnceItHasCaughtUp(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		assign := func(ranges hashrange.Set) {
			f.Assign(coordinator.Assignment{Cache: ranges, Admit: ranges, Until: time.Now().Add(time.Hour)})
		}
		assign(low)
		late := &fixture{status: shardcache.Status{Started: true}}
		enlisted := f.AddLateCache(late)
		want := func(readable bool, admitted hashrange.Set) {
			t.Helper()
			f.Refresh()
			got := false
			select {
			case <-enlisted:
				got = true
			default:
			}
			if got != readable || !f.Admitted().Equal(admitted) {
				t.Fatalf("readable: %v, with %v admitted; want %v and %v", got, f.Admitted(), readable, admitted)
			}
		}
		want(false, low)
		// A gain overtakes its first read.
		assign(both)
		late.status.Synced = low
		want(false, both)
		assign(low)
		want(true, low)
		assign(both)
		want(true, low)
		late.status.Synced = both
		want(true, both)
	})
}
