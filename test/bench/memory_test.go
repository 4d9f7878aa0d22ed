// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

var (
	fullObjects = flag.Int("full-objects", 15_000, "How many objects BenchmarkAsFullAsStock takes for the most that stock can hold.")
	fullPayload = flag.Int("full-payload", 16_000, "Their size in bytes.")
)

const updates = 1500

// serveWithin has one replica, in a container with GOMEMLIMIT at nine tenths, read every Widget and then follow some updates.
func (bed *bed) serveWithin(variant string, limit int64) figures {
	defer bed.stopAll()
	group := bed.start(variant, 1, rig.NewContainer(bed.T, limit).Arg, fmt.Sprint("GOMEMLIMIT=", limit/10*9))
	r, f := group[0], figures{}
	var served int
	rig.EventuallyWithin(bed.T, 10*time.Minute, "it has reconciled every Widget, or parked some", func() error {
		s := r.State()
		if served = s.Widgets; s.Reconciles < int64(served) || served < len(bed.keys) && !strings.Contains(r.Log(), "fit in no replica") {
			return fmt.Errorf("it has %d Widgets after %d reconciles", served, s.Reconciles)
		}
		return nil
	})
	f["s-to-serve"] = time.Since(r.Started).Seconds()
	before := cpu(bed.T, r.PID())
	bed.churn(updates, churnRate)
	f["cpu-s"] = cpu(bed.T, r.PID()) - before
	f["peak/limit"] = float64(r.PeakMemory()) / float64(limit)
	f["part-unserved"] = 1 - float64(min(served, r.State().Widgets))/float64(len(bed.keys))
	return f
}

// leastForStock returns the lowest limit, to a hundredth, within which a stock replica serves every Widget.
func (bed *bed) leastForStock() int64 {
	// With its collector always at work, a replica takes about the least that it can.
	const tiny = 16 << 20
	limit := int64(bed.serveWithin(stock, tiny)["peak/limit"] * tiny * 0.97)
	for bed.serveWithin(stock, limit)["peak/limit"] > 1 {
		limit += limit / 100
	}
	return limit
}

// shrink deletes Widgets until there are that many.
func (bed *bed) shrink(objects int) {
	rig.Parallel(bed.T, len(bed.keys)-objects, func(i int) error { return bed.DeleteWidget(bed.keys[objects+i]) })
	bed.keys = bed.keys[:objects]
	// A replica has to remove their finalizers.
	defer bed.stopAll()
	bed.WaitLevel(objects, bed.start(stock, 1)...)
}

// BenchmarkAsFullAsStock finds the limit in which stock can only just hold the
// Widgets. It then gives a sharded replica that limit, and parts of those Widgets.
func BenchmarkAsFullAsStock(b *testing.B) {
	bed := newBed(b, rig.Options{Gate: rig.GateOff})
	bed.payload = *fullPayload
	bed.grow(*fullObjects)
	// A Widget grows at its first update, so the same ones get them all.
	turn := bed.next
	bed.next = func() int { return turn() % updates }
	limit := bed.leastForStock()
	publish(b, "limit", figures{"MiB": float64(limit) / (1 << 20)}, nil)
	for _, percent := range []int{95, 75, 50} {
		bed.shrink(*fullObjects * percent / 100)
		publish(b, fmt.Sprint(percent, "%/stock"), bed.serveWithin(stock, limit), nil)
		publish(b, fmt.Sprint(percent, "%/knshard"), bed.serveWithin(excluding, limit), figures{"peak/limit": 1, "part-unserved": 0})
	}
}

// BenchmarkMemoryLimit has pods that fit a third of 20,000 objects of 16 KB. One
// starts a minute early, and later is the only one of four that is not killed.
func BenchmarkMemoryLimit(b *testing.B) {
	const limit, lease = 170 << 20, 15 * time.Second
	bed := newBed(b, rig.Options{})
	bed.payload = 16_000
	bed.grow(20_000)
	busy := bed.addBusy()
	bed.eachGate(func(gate rig.Gate) {
		bed.SetTiming(lease, 10*time.Second, 2*time.Second)
		start := func() *rig.Replica { return bed.journalled(rig.NewContainer(b, limit).Arg) }
		peak := func(r *rig.Replica) float64 { return float64(r.PeakMemory()) / limit }
		// alone measures while r, which keeps its keys, is the only replica.
		alone := func(r *rig.Replica, d time.Duration, when string, f figures) {
			from, held := time.Now(), r.State("versions").Versions
			own := slices.DeleteFunc(slices.Clone(busy), func(key string) bool { return held[key] == "" })
			rig.Sleep(b, d)
			f[when+"-peak/limit"], f[when+"-part-served"] = peak(r), float64(r.State().Owned)/float64(len(bed.keys))
			f[when+"-pause-s"] = rig.LongestPause(own, from, time.Now(), r).Seconds()
		}
		f, first := figures{}, start()
		rig.Sleep(b, 30*time.Second)
		alone(first, 30*time.Second, "early", f)

		joined, others := time.Now(), []*rig.Replica{start(), start(), start()}
		f["s-to-serve-all"] = bed.WaitResumed(busy, joined, bed.Live()...).Seconds()
		bed.WaitLevel(len(bed.keys)+len(busy), bed.Live()...)
		rig.Sleep(b, lease)
		for _, r := range others {
			f["others-peak/limit"] = max(f["others-peak/limit"], peak(r))
			r.Kill()
		}
		alone(first, 3*lease, "survivor", f)
		publish(b, string(gate), f, figures{"early-peak/limit": 1, "others-peak/limit": 1, "survivor-peak/limit": 1, "early-pause-s": 1, "survivor-pause-s": 1})
	})
}

// BenchmarkSlowRead has one replica read 64 MB under a limit of 200 MiB, while each request takes 1.5 to 3 s and a Widget changes every second.
func BenchmarkSlowRead(b *testing.B) {
	const limit = 200 << 20
	bed := newBed(b, rig.Options{Gate: rig.GateOff})
	bed.payload = 16_000
	bed.grow(4000)
	proxy := bed.Proxy()
	proxy.Set(rig.Delay(1500*time.Millisecond, 3*time.Second))
	for _, variant := range []string{stock, excluding} {
		r := bed.start(variant, 1, rig.NewContainer(b, limit).Arg, proxy.Env)[0]
		for r.State("counters").Reconciles < int64(len(bed.keys)) && time.Since(r.Started) < 10*time.Minute {
			bed.churn(2, 1)
		}
		took := time.Since(r.Started)
		bed.WaitExact(r)
		publish(b, variant, figures{"s-to-serve": took.Seconds(), "s-to-catch-up": time.Since(r.Started).Seconds(), "peak/limit": float64(r.PeakMemory()) / limit}, figures{"peak/limit": 1})
		bed.stopAll()
	}
}
