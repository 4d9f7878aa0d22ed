// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/knshard/knshard/test/internal/rig"
)

// A pair is two replicas of a component of their own. Pairs share a server and its keys, so their waits overlap.
type pair struct {
	first, second *rig.Replica
	// since is when the pair was started, or its first replica was stopped.
	since time.Time
}

// startPair calls between before it starts the second replica.
func (bed *bed) startPair(variant string, proxy *rig.Proxy, between func(first *rig.Replica)) *pair {
	bed.started++
	args := []string{"--journal=true", "--threads=16", proxy.Env}
	p := &pair{since: time.Now()}
	p.first = bed.add(variant, 0, 2, args...)
	between(p.first)
	p.second = bed.add(variant, 1, 2, args...)
	return p
}

// works reports whether every key has been reconciled just now.
func (p *pair) works(keys []string) bool {
	now := time.Now()
	return rig.LongestPause(keys, now.Add(-2*time.Second), now, p.first, p.second) < time.Second
}

func (p *pair) pause(keys []string) float64 {
	return rig.LongestPause(keys, p.since, time.Now(), p.first, p.second).Seconds()
}

// slowCase is one kind of slow server, with pairs of each variant behind it.
type slowCase struct {
	name  string
	rule  rig.Rule
	proxy *rig.Proxy
	// stopped has several pairs of a variant, since a stock standby looks at its Lease at random times.
	stopped map[string][]*pair
	cold    map[string]*pair
}

// mayBeSlow spares the logging configuration: sharedmain exits if its read takes 5 s, under stock too.
func mayBeSlow(req *http.Request) bool {
	return !strings.HasSuffix(req.URL.Path, "/config-logging")
}

// BenchmarkSlowWrites is at default timings, on a server that is slow to write Leases or to read anything.
// It measures the pause of keys after a SIGTERM and the time of a cold start, beside stock's.
func BenchmarkSlowWrites(b *testing.B) {
	const gracePeriod = 30 * time.Second
	const limit = 4 * time.Minute
	bed := newBed(b, noGate())
	keys := bed.Populate(rig.Tenants(12), 1, rig.Tireless)
	bed.defaultTiming(1)
	variants := []string{stock, excluding}
	cases := []*slowCase{
		{name: "writes=5s", rule: rig.SlowLeaseWrites(5 * time.Second)},
		{name: "writes=10s", rule: rig.SlowLeaseWrites(10 * time.Second)},
		{name: "reads=5s", rule: rig.When(mayBeSlow, rig.SlowReads(5*time.Second))},
	}

	var stopped, cold []*pair
	for _, c := range cases {
		c.proxy = bed.Proxy()
		c.stopped = map[string][]*pair{}
		for _, variant := range variants {
			for range max(*repeat, 3) {
				p := bed.startPair(variant, c.proxy, func(first *rig.Replica) { bed.WaitResumed(keys, first.Started, first) })
				c.stopped[variant] = append(c.stopped[variant], p)
				stopped = append(stopped, p)
			}
		}
	}
	for _, c := range cases {
		for _, p := range c.stopped[excluding] {
			bed.WaitLevel(len(keys), p.first, p.second)
		}
	}
	for _, c := range cases {
		c.proxy.Switch(c.rule)
		c.cold = map[string]*pair{}
		for _, variant := range variants {
			c.cold[variant] = bed.startPair(variant, c.proxy, func(*rig.Replica) {})
			cold = append(cold, c.cold[variant])
		}
	}

	// Every replica has met the slow server by the time of the SIGTERM.
	rig.Sleep(b, 2*retryPeriod)
	for _, p := range stopped {
		p.since = time.Now()
		p.first.Terminate()
	}
	deadline := time.Now().Add(limit)
	rig.Sleep(b, gracePeriod)
	for _, p := range stopped {
		p.first.Kill()
	}
	// What the killed replicas did last must not count as work.
	rig.Sleep(b, 2*time.Second)
	for _, p := range slices.Concat(stopped, cold) {
		for !p.works(keys) && time.Now().Before(deadline) {
			rig.Sleep(b, time.Second)
		}
	}

	for _, c := range cases {
		f := figures{
			"stock-s-pause":      medianPause(c.stopped[stock], keys),
			"s-pause":            medianPause(c.stopped[excluding], keys),
			"stock-s-cold-start": c.cold[stock].pause(keys),
			"s-cold-start":       c.cold[excluding].pause(keys),
		}
		// The cold start has no target, but must have ended.
		publish(b, c.name, f, figures{"s-pause": f["stock-s-pause"], "s-cold-start": limit.Seconds()})
	}
}

func medianPause(pairs []*pair, keys []string) float64 {
	var pauses []float64
	for _, p := range pairs {
		pauses = append(pauses, p.pause(keys))
	}
	return median(pauses)
}
