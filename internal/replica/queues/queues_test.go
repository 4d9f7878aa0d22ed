// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package queues

import (
	"math/rand/v2"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/knshard/knshard/internal/pure/table"
)

func TestWaitIsThatOfTheOldestKey(t *testing.T) {
	const step = 10 * time.Millisecond
	random, clock := rand.New(rand.NewPCG(1, 2)), clocktesting.NewFakeClock(time.Now())
	var set Set
	var queue []time.Time
	var longest time.Duration
	meter := set.Add(clock, func() int { return len(queue) })
	for i := range 100_000 {
		clock.Step(step)
		if random.IntN(6000) == 0 {
			for range random.IntN(4000) {
				queue = append(queue, clock.Now())
			}
		}
		if len(queue) > 0 {
			queue = queue[1:]
			meter.Taken()
		}
		if i%1000 != 0 {
			continue
		}
		var want time.Duration
		if len(queue) > 0 {
			want = clock.Since(queue[0])
		}
		longest = max(longest, want)
		if got := set.Backlog(); got.Keys != len(queue) || (got.Wait.Duration()-want).Abs() > resolution {
			t.Fatalf("the backlog is %+v, but %d keys wait, the oldest for %v", got, len(queue), want)
		}
	}
	if longest < 30*time.Second {
		t.Errorf("no key waited for over %v, which shows little", longest)
	}
}

func TestQueueThatNoWorkerReads(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	var set Set
	var length int
	set.Add(clock, func() int { return length })
	set.Add(clock, func() int { return 0 })
	for _, want := range []table.Backlog{{Keys: 5}, {Keys: 9, Wait: 1000}, {Keys: 2, Wait: 2000}, {}, {Keys: 1}} {
		length = want.Keys
		if got := set.Backlog(); got != want {
			t.Errorf("the backlog is %+v, want %+v", got, want)
		}
		clock.Step(time.Second)
	}
}
