// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/cache/shardcache"
	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/pure/hashrange"
)

var (
	low  = hashrange.Set{{First: 0, Last: 9}}
	high = hashrange.Set{{First: 10, Last: 19}}
	both = low.Union(high)

	key = types.NamespacedName{Name: "key"}
)

// fixture is an Engine with one cache, which has read everything, and one listener.
type fixture struct {
	*Engine
	*Subscription
	t       *testing.T
	status  shardcache.Status
	retries int
	// hold, if set, keeps Demote from returning.
	hold chan struct{}

	heardMu sync.Mutex
	heard   []string
}

func withFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		e, err := New(Config{Key: hashrange.UID, Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		f := &fixture{Engine: e, t: t, status: shardcache.Status{Name: "widgets", Active: true, Synced: both}}
		e.AddCache(fixtureCache{f})
		f.Subscription = e.Subscribe("queue", fixtureListener{f})
		test(t, f)
	})
}

func (*fixture) Hold(_, _ hashrange.Set)            {}
func (*fixture) Expect(hashrange.Set)               {}
func (f *fixture) Retry()                           { f.retries++ }
func (*fixture) Counts() []shardcache.Count         { return nil }
func (f *fixture) Status() shardcache.Status        { return f.status }
func (f *fixture) Enqueue(key types.NamespacedName) { f.hear("enqueue " + key.Name) }

func (f *fixture) Promote(gained hashrange.Set) error {
	f.hear(fmt.Sprint("promote ", gained[0].First, "-", gained[len(gained)-1].Last))
	return nil
}

func (*fixture) Keys(hashrange.Set) KeySet { return nil }

func (*fixture) Workers() int { return 2 }

func (f *fixture) Demote(_ KeySet, last bool) {
	if f.hear(map[bool]string{false: "demote some", true: "demote all"}[last]); f.hold != nil {
		<-f.hold
	}
}

func (f *fixture) hear(what string) {
	f.heardMu.Lock()
	defer f.heardMu.Unlock()
	f.heard = append(f.heard, what)
}

func (f *fixture) wantHeard(want ...string) {
	f.t.Helper()
	synctest.Wait()
	f.heardMu.Lock()
	defer f.heardMu.Unlock()
	if diff := cmp.Diff(want, f.heard); diff != "" {
		f.t.Errorf("the listener heard (-want +got):\n%s", diff)
	}
	f.heard = nil
}

var errMoved = errors.New("moved")

// assign is for one minute.
func (f *fixture) assign(cache, admit hashrange.Set) {
	f.Assign(protocol.Assignment{Cache: cache, Admit: admit, Until: time.Now().Add(time.Minute), Cause: errMoved})
}

func TestListenerFollowsAdmission(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		for _, step := range []struct {
			wait   time.Duration
			ranges hashrange.Set
			want   []string
		}{
			{0, low, []string{"promote 0-9"}},
			{time.Second, low, nil},
			{time.Second, both, []string{"promote 10-19"}},
			{time.Hour, both, []string{"demote all", "promote 0-19"}},
			{time.Second, high, []string{"demote some"}},
		} {
			time.Sleep(step.wait)
			f.assign(step.ranges, step.ranges)
			f.wantHeard(step.want...)
		}
	})
}

// Promote finds only the Namespaces that exist.
func TestKeyThatCameUpBeforeItWasDividedIsEnqueued(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		mine := hashrange.Only("mine").Union(hashrange.Only("late"))
		f.cfg.Key, f.toDivide, f.status.Synced = hashrange.Namespace, []string{"queue"}, mine
		f.assign(mine, mine)
		promotion := fmt.Sprint("promote ", mine[0].First, "-", mine[1].Last)
		f.wantHeard(promotion)
		comeUp := func(name string) {
			if _, ticket := f.Enter(t.Context(), types.NamespacedName{Name: name}, hashrange.Hash("")); ticket != nil {
				t.Errorf("%s was admitted", name)
			}
		}
		comeUp("mine")
		comeUp("anothers")
		f.wantHeard()

		f.Assign(protocol.Assignment{Cache: mine, Admit: mine, Until: time.Now().Add(time.Hour), NamespaceKeys: f.toDivide})
		f.wantHeard("demote all", promotion, "enqueue mine")
		comeUp("late")
		f.wantHeard("enqueue late")
	})
}

func TestExpiryClosesAndCancels(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.assign(low, low)
		ctx, _ := f.Enter(t.Context(), key, 1)
		time.Sleep(50 * time.Second)
		f.assign(low, low)
		if time.Sleep(50 * time.Second); ctx.Err() != nil {
			t.Fatal("a renewal did not keep the reconcile alive")
		}
		time.Sleep(11 * time.Second)
		if cause := context.Cause(ctx); !errors.Is(cause, ErrExpired) {
			t.Errorf("cause = %v, want %v", cause, ErrExpired)
		}
		if _, ticket := f.Enter(t.Context(), key, 1); ticket != nil {
			t.Error("a key was admitted after expiry")
		}
	})
}

func TestDrainWaitsForReconcilesAndDemote(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.hold = make(chan struct{})
		f.assign(both, both)
		f.wantHeard("promote 0-19")
		keptCtx, _ := f.Enter(t.Context(), types.NamespacedName{Name: "kept"}, 1)
		givenCtx, given := f.Enter(t.Context(), types.NamespacedName{Name: "given"}, 11)

		f.assign(both, low)
		if f.Owns(11) || !f.Owns(1) || givenCtx.Err() != nil {
			t.Fatal("a drain must stop admitting its ranges, and do nothing else")
		}
		if diff := cmp.Diff([]string{"given", "Demote of queue"}, f.Busy(high)); diff != "" {
			t.Errorf("Busy (-want +got):\n%s", diff)
		}
		f.assign(low, low)
		if !errors.Is(context.Cause(givenCtx), errMoved) || keptCtx.Err() != nil {
			t.Error("an eviction must cancel the reconciles in its ranges, and no others")
		}
		given.Leave(false)
		close(f.hold)
		if f.wantHeard("demote some"); len(f.Busy(high)) > 0 {
			t.Errorf("still busy with %v", f.Busy(high))
		}
	})
}

// The reconciler checks a key again by itself, and may not have been promoted yet.
func TestKeyThatTheReconcilerRefusedTooEarlyComesBack(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.hold = make(chan struct{})
		f.assign(low, low)
		f.wantHeard("promote 0-9")
		f.assign(low, nil)
		f.assign(low, low)
		_, early := f.Enter(t.Context(), key, 1)
		close(f.hold)
		f.wantHeard("demote all", "promote 0-9")
		early.Leave(true)
		f.wantHeard("enqueue key")

		_, late := f.Enter(t.Context(), key, 1)
		late.Leave(true)
		f.wantHeard()
	})
}

func TestUnhealthyCacheHoldsKeysBack(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.status.Undecodable = shardcache.Undecodable{Keys: []string{"bad"}, Hashes: hashrange.Set{{First: 9, Last: 9}}}
		f.status.FailingSince = time.Now()
		f.assign(low, low)
		f.wantHeard("promote 0-8")
		time.Sleep(defaultStaleAfter + time.Second)
		if f.wantHeard("demote all"); len(f.Stale()) != 1 {
			t.Errorf("Stale() = %v", f.Stale())
		}
		f.status = shardcache.Status{Active: true, Synced: both}
		f.Refresh()
		f.wantHeard("promote 0-9")
	})
}

// A process that wakes from a freeze can refuse a key, and see admission restored, before its timer fires.
func TestListenerHearsOfAGapThatTheTimerMissed(t *testing.T) {
	for name, failing := range map[string]bool{"the assignment runs out": false, "the cache turns stale": true} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				gap, restore := time.Minute, func() { f.assign(low, low) }
				if failing {
					f.status.FailingSince, gap, restore = time.Now(), defaultStaleAfter, f.Refresh
				}
				f.assign(low, low)
				f.wantHeard("promote 0-9")
				f.timer.Stop()
				time.Sleep(gap)
				if _, ticket := f.Enter(t.Context(), key, 1); ticket != nil {
					t.Fatal("a key was admitted in the gap")
				}
				f.status.FailingSince = time.Time{}
				restore()
				f.wantHeard("demote all", "promote 0-9", "enqueue key")
			})
		})
	}
}

// interruptingClock runs interrupt once, before it is next read.
type interruptingClock struct {
	clock.RealClock
	interrupt func()
}

func (c *interruptingClock) Now() time.Time {
	if interrupt := c.interrupt; interrupt != nil {
		c.interrupt = nil
		interrupt()
	}
	return time.Now()
}

// Listeners hear nothing of a renewal that came in time, so a key that was refused across one would be lost.
func TestRenewalDuringACheckRefusesNoKey(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		c := &interruptingClock{}
		f.cfg.Clock = c
		f.assign(low, low)
		f.wantHeard("promote 0-9")
		time.Sleep(59 * time.Second)
		c.interrupt = func() {
			f.assign(low, low)
			time.Sleep(2 * time.Second)
		}
		if !f.Owns(1) {
			t.Error("a key was refused, although admission never ended")
		}
		f.wantHeard()
	})
}

func TestCachesRetryAtOnceWhenAnOutageEnds(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.assign(low, low)
		for wait, want := range map[time.Duration]int{20 * time.Second: 0, 50 * time.Second: 1, time.Hour: 1} {
			time.Sleep(wait)
			f.retries = 0
			if f.assign(low, low); f.retries != want {
				t.Errorf("%d retries for a renewal after %v, want %d", f.retries, wait, want)
			}
		}
	})
}

func TestAdmissionCheckDoesNotAllocate(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.assign(low, low)
		synctest.Wait()
		if n := testing.AllocsPerRun(100, func() {
			f.Owns(hashrange.Hash("tenant-001"))
			f.Enter(t.Context(), key, 11)
		}); n != 0 {
			t.Errorf("%v allocations, want none", n)
		}
	})
}

func TestCacheHasASayOnlyWhileItIsActive(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		late := &fixture{}
		f.AddCache(fixtureCache{late})
		f.assign(both, both)
		for _, step := range []struct {
			change func()
			want   hashrange.Set
		}{
			{func() {}, both},
			{func() { late.status = shardcache.Status{Active: true, Synced: low} }, low},
			{func() { f.RemoveCache(fixtureCache{late}) }, both},
		} {
			step.change()
			if f.Refresh(); !f.Admitted().Equal(step.want) {
				t.Errorf("with %+v, %v is admitted, want %v", late.status, f.Admitted(), step.want)
			}
		}
	})
}

func TestCancelledReconcileIsToldTheTrueCause(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"every row is dropped": func(f *fixture) { f.Assign(protocol.Assignment{Cause: errMoved}) },
		"a guard runs out": func(f *fixture) {
			f.Assign(protocol.Assignment{Cache: low, Admit: low, Until: time.Now().Add(time.Second), Lapse: errMoved})
			time.Sleep(2 * time.Second)
		},
	} {
		withFixture(t, func(t *testing.T, f *fixture) {
			f.assign(low, low)
			ctx, _ := f.Enter(t.Context(), key, 1)
			if end(f); !errors.Is(context.Cause(ctx), errMoved) {
				t.Errorf("when %s, the cause is %v", name, context.Cause(ctx))
			}
		})
	}
}

func TestReconcileThatHasEndedIsNotKeptByItsParent(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.assign(low, low)
		parent, cancel := context.WithCancel(t.Context())
		running, _ := f.Enter(parent, key, 1)
		ended, ticket := f.Enter(parent, key, 1)
		ticket.Leave(false)
		cancel()
		// A parent cancels the children that it keeps. A goroutine that the reconcile has left may still use this one.
		if synctest.Wait(); running.Err() == nil || ended.Err() != nil {
			t.Errorf("the running one has %v, and the ended one %v", running.Err(), ended.Err())
		}
	})
}

// fixture is both the Cache and the Listener, which each have a Flush.
type (
	fixtureCache    struct{ *fixture }
	fixtureListener struct{ *fixture }
)

func (fixtureCache) Flush(_ context.Context, done func())                     { done() }
func (fixtureListener) Flush(_ context.Context, _ hashrange.Set, done func()) { done() }
