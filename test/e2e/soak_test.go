// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
	"github.com/knshard/knshard/test/sample/stats"
)

var (
	soak     = flag.Duration("soak", 0, "How long TestSoak runs.")
	soakSeed = flag.Uint64("soak-seed", 1, "The seed of TestSoak's faults.")
)

// soaker injects faults. The victim suffers all but death, so that its memory can be followed.
type soaker struct {
	*scene
	rng     *rand.Rand
	started int
	counts  map[string]int
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip(`"make soak" runs this`)
	}
	s := &soaker{scene: steady(t, rig.Options{}, 3), rng: rand.New(rand.NewPCG(*soakSeed, 0)), counts: map[string]int{}}
	var samples []stats.State
	for round := range 5 {
		ctx, stop := context.WithTimeout(t.Context(), *soak/5)
		var churning sync.WaitGroup
		churning.Go(func() { s.churn(ctx, round) })
		for ctx.Err() == nil {
			s.fault()
			rig.Sleep(t, time.Duration(s.rng.IntN(3000))*time.Millisecond)
		}
		stop()
		churning.Wait()
		samples = append(samples, s.rest())
		last := samples[round]
		t.Logf("round %d: %d goroutines, %.1f MB of heap, %d Widgets", round, last.Goroutines, float64(last.Heap)/1e6, last.Widgets)
	}
	s.CheckSafety(s.Replicas...)
	reconciles := 0
	for _, runs := range rig.Runs(s.Replicas...) {
		reconciles += len(runs)
	}
	t.Logf("%d reconciles through these faults: %v", reconciles, s.counts)
	if first, last := samples[0], samples[4]; last.Goroutines > first.Goroutines+10 || float64(last.Heap) > 1.15*float64(first.Heap) {
		t.Error("the goroutines or the heap grew")
	}
}

func (s *soaker) fault() {
	pause := func() { rig.Sleep(s.T, time.Duration(s.rng.Int64N(int64(2*leaseDuration)))) }
	live := s.Live()
	anyone, mortal := live[s.rng.IntN(len(live))], live[1+s.rng.IntN(len(live)-1)]
	replace := func() {
		s.started++
		s.WaitJoined(s.Leased(fmt.Sprint("replica-", s.started)))
	}
	faults := map[string]func(){
		"SIGTERM":        func() { mortal.Stop(); replace() },
		"SIGKILL":        func() { mortal.Kill(); replace() },
		"surge":          func() { replace(); pause(); mortal.Stop() },
		"SIGSTOP":        func() { anyone.Freeze(); pause(); anyone.Thaw() },
		"partition":      func() { s.proxy.Set(rig.Partition); pause(); s.proxy.Set(nil) },
		"cut requests":   func() { s.proxy.Set(nil) },
		"Leases deleted": func() { s.DeleteLeases(); s.WaitJoined(live...) },
		"server restart": func() { s.RestartServer([]rig.Gate{rig.GateOn, rig.GateOff}[s.rng.IntN(2)], pause) },
	}
	name := sortedKeys(faults)[s.rng.IntN(len(faults))]
	s.counts[name]++
	faults[name]()
}

// churn keeps some short-lived Widgets beside the busy ones. Errors are part of the weather.
func (s *soaker) churn(ctx context.Context, round int) {
	key := func(i int) string { return fmt.Sprintf("tenant-%03d/churn-%d-%d", i%len(s.keys), round, i) }
	for i := 20; ctx.Err() == nil; i++ {
		_ = s.CreateWidget(key(i), samplev1.WidgetSpec{})
		_ = s.TouchWidget(key(i - 10))
		_ = s.DeleteWidget(key(i - 20))
		time.Sleep(200 * time.Millisecond)
	}
}

// rest returns to the state of the start, checks the caches, and measures the victim.
func (s *soaker) rest() stats.State {
	for key := range s.Widgets() {
		if !slices.Contains(s.keys, key) {
			if err := s.DeleteWidget(key); !apierrors.IsNotFound(err) {
				rig.Check(s.T, err)
			}
		}
	}
	s.WaitReconciled()
	s.WaitResumed(s.keys, time.Now(), s.Live()...)
	s.WaitQuiet()
	s.WaitExact(s.Live()...)
	return s.victim.State("gc")
}
