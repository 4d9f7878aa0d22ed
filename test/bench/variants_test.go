// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Package bench measures what sharding costs, with real processes on a real
// API server. It reads /proc, so it needs Linux. docs/performance.md has the figures.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"knative.dev/pkg/leaderelection"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/test/internal/rig"
	"github.com/knshard/knshard/test/sample/stats"
)

var oldServer = flag.String("old-server", "", "A folder with a kube-apiserver that has no sharding, for the NoGate benchmarks.")

// noGate is for a server that does not filter by range.
func noGate() rig.Options {
	if *oldServer != "" {
		return rig.Options{Gate: rig.GateUnknown, Assets: *oldServer}
	}
	return rig.Options{Gate: rig.GateOff}
}

// The ways to run N replicas. The last four are knshard in lease mode.
const (
	stock     = "stock"     // knative with buckets: N
	ideal     = "ideal"     // stock informers with the best selectors, applied by hand
	leases    = "leases"    // with the gate on
	excluding = "excluding" // with no gate
	learning  = "learning"  // with no gate, and no right to read Namespaces
	fallback  = "fallback"  // when every selector is ignored
)

// retryPeriod is knative's default, as are the other lease timings unless a benchmark says otherwise.
const retryPeriod = 10 * time.Second

// churnRate is in updates a second.
const churnRate = 150

// bed is a cluster with Widgets of about 4 KB, in 200 namespaces.
type bed struct {
	*rig.Cluster
	namespaces, keys []string
	// payload is the size of the Widgets that grow adds, less some 500 bytes.
	payload int
	// peer, if set, is the key that they refer to.
	peer string
	// empty has each variant's figures with no Widget.
	empty   map[string]footprint
	started int
	// noRight is the variable that takes the right to Namespaces from a replica.
	noRight string
	// next picks the key of each write. By default the namespaces take turns.
	next func() int
}

type footprint struct {
	heap, resident float64
}

func newBed(b *testing.B, opts rig.Options) *bed {
	bed := &bed{Cluster: rig.Start(b, opts), namespaces: rig.Tenants(200), payload: 3500, empty: map[string]footprint{}}
	bed.noRight = bed.WithoutNamespaces()
	turn := 0
	bed.next = func() int { turn++; return turn }
	return bed
}

// eachGate restarts the server with the gate on, and then off.
func (bed *bed) eachGate(do func(gate rig.Gate)) {
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		bed.RestartServer(gate, func() {})
		bed.Widgets() // so the server has cached them
		do(gate)
		bed.stopAll()
	}
}

// bothGates runs a benchmark on a new cluster with the gate on, and then on one with it off.
func bothGates(b *testing.B, run func(*testing.B, *bed)) {
	for _, gate := range []rig.Gate{rig.GateOn, rig.GateOff} {
		b.Run(string(gate), func(b *testing.B) { run(b, newBed(b, rig.Options{Gate: gate})) })
	}
}

// measureEmpty must come before grow.
func (bed *bed) measureEmpty(variants ...string) {
	defer bed.stopAll()
	groups := map[string][]*rig.Replica{}
	for _, variant := range variants {
		groups[variant] = bed.start(variant, 1)
	}
	for variant, group := range groups {
		if group[0].WaitForLog("Started workers"); variant != stock && variant != ideal {
			group[0].WaitForLog("Synced rows")
		}
		bed.empty[variant] = measure(bed.T, group[0])
	}
}

// grow adds Widgets until there are that many.
func (bed *bed) grow(objects int) {
	spec, had := rig.Sized(bed.payload), len(bed.keys)
	spec.Peer = bed.peer
	bed.CreateNamespaces(bed.namespaces...)
	for i := had; i < objects; i++ {
		bed.keys = append(bed.keys, fmt.Sprintf("%s/w%d", bed.namespaces[i%len(bed.namespaces)], i))
	}
	rig.Parallel(bed.T, objects-had, func(i int) error { return bed.CreateWidget(bed.keys[had+i], spec) })
}

// defaultTiming has no more buckets than knative allows.
func (bed *bed) defaultTiming(buckets int) {
	bed.SetTiming(time.Minute, 40*time.Second, retryPeriod, "buckets", strconv.Itoa(min(buckets, int(leaderelection.MaxBuckets))))
}

// start starts n replicas of a new component.
func (bed *bed) start(variant string, n int, more ...string) (group []*rig.Replica) {
	bed.started++
	bed.defaultTiming(n)
	for i := range n {
		group = append(group, bed.add(variant, i, n, more...))
	}
	for _, r := range group {
		r.WaitForLog("Starting configmap watcher") // so it has read the timing
	}
	return group
}

// add starts the i-th of n replicas of the latest component.
func (bed *bed) add(variant string, i, n int, more ...string) *rig.Replica {
	name := fmt.Sprint(variant, "-", bed.started)
	args := []string{"--component=" + name, "--passive", "--journal=false", "--threads=2", rig.AcceptOldServer}
	switch variant {
	case ideal:
		weights := map[uint64]int{}
		for _, namespace := range bed.namespaces {
			weights[hashrange.Hash(namespace)] = 1
		}
		share := balance.Plan(balance.NewPoints(weights), n)[i]
		args = append(args, "--by-hand="+hashrange.Selector{Key: hashrange.Namespace, Ranges: share}.String())
	case leases, excluding:
		args = append(args, "--leases")
	case learning:
		args = append(args, "--leases", bed.noRight)
	case fallback:
		args = append(args, "--leases", "--drop-selector")
	}
	return bed.Replica(fmt.Sprint(name, "-", i), append(args, more...)...)
}

func (bed *bed) stopAll() {
	for _, r := range bed.Live() {
		r.Kill()
	}
	bed.DeleteLeases()
}

// waitSynced waits until the group has cached and reconciled every Widget.
func (bed *bed) waitSynced(variant string, group []*rig.Replica) {
	rig.EventuallyWithin(bed.T, 10*time.Minute, "the replicas have synced", func() error {
		sum := total(states(group, "counters"))
		if sum.Events < copies(variant, len(group))*int64(len(bed.keys)) || sum.Reconciles < int64(len(bed.keys)) {
			return fmt.Errorf("they had %d events and %d reconciles", sum.Events, sum.Reconciles)
		}
		return nil
	})
}

// copies is how many replicas get each event.
func copies(variant string, n int) int64 {
	if variant == stock {
		return int64(n)
	}
	return 1
}

// churn updates Widgets at a steady rate.
func (bed *bed) churn(writes int, perSecond rate.Limit) {
	keys := make([]string, writes)
	for i := range keys {
		keys[i] = bed.keys[bed.next()%len(bed.keys)]
	}
	limiter := rate.NewLimiter(perSecond, 1)
	rig.Parallel(bed.T, writes, func(i int) error {
		if err := limiter.Wait(bed.T.Context()); err != nil {
			return err
		}
		return bed.TouchWidget(keys[i])
	})
}

// measureChurn returns what some writes cost the running replicas, and the server's CPU seconds.
func (bed *bed) measureChurn(variant string, writes int) (change stats.State, server float64) {
	group := bed.Live()
	before, serverBefore := total(states(group, "counters")), cpu(bed.T, bed.ServerPID())
	bed.churn(writes, churnRate)
	change = bed.since(before, copies(variant, len(group))*int64(writes), group)
	return change, cpu(bed.T, bed.ServerPID()) - serverBefore
}

// since waits for a number of events after before, and returns the change in the group's counters.
func (bed *bed) since(before stats.State, events int64, group []*rig.Replica) (change stats.State) {
	rig.Eventually(bed.T, "the events have arrived", func() error {
		now := total(states(group, "counters"))
		change = stats.State{
			Bytes: now.Bytes - before.Bytes, LeaseBytes: now.LeaseBytes - before.LeaseBytes, BucketWrites: now.BucketWrites - before.BucketWrites,
			Events: now.Events - before.Events, CPU: now.CPU - before.CPU,
		}
		if change.Events < events {
			return fmt.Errorf("%d of %d have", change.Events, events)
		}
		return nil
	})
	return change
}

func states(group []*rig.Replica, query ...string) (all []stats.State) {
	for _, r := range group {
		all = append(all, r.State(query...))
	}
	return all
}

func total(all []stats.State) (sum stats.State) {
	for _, s := range all {
		sum.Bytes += s.Bytes
		sum.LeaseBytes += s.LeaseBytes
		sum.BucketWrites += s.BucketWrites
		sum.Events += s.Events
		sum.Reconciles += s.Reconciles
		sum.CPU += s.CPU
		sum.Latencies = append(sum.Latencies, s.Latencies...)
	}
	return sum
}

// p99 takes the latencies that a group has recorded, in milliseconds.
func p99(group []*rig.Replica) float64 {
	latencies := slices.Sorted(slices.Values(total(states(group, "counters", "latencies")).Latencies))
	if len(latencies) == 0 {
		return 0
	}
	return latencies[len(latencies)*99/100].Seconds() * 1000
}

func measure(t rig.T, r *rig.Replica) footprint {
	resident := resident(t, r)
	return footprint{heap: float64(r.State("gc", "counters").Heap), resident: resident}
}

func resident(t rig.T, r *rig.Replica) float64 {
	return 1024 * procField(t, r.PID(), "status", "VmRSS:")
}

func proc(t rig.T, pid int, file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	rig.Check(t, err)
	return string(text)
}

func procField(t rig.T, pid int, file, name string) (value float64) {
	_, rest, _ := strings.Cut(proc(t, pid, file), name)
	_, err := fmt.Sscan(rest, &value)
	rig.Check(t, err)
	return value
}

// cpu returns a process's CPU time in seconds.
func cpu(t rig.T, pid int) float64 {
	_, rest, _ := strings.Cut(proc(t, pid, "stat"), ") ")
	var user, system float64
	_, err := fmt.Sscan(strings.Join(strings.Fields(rest)[11:13], " "), &user, &system)
	rig.Check(t, err)
	return (user + system) / 100
}

// figures are a benchmark's results, by unit.
type figures map[string]float64

// publish reports what was measured beforehand as a sub-benchmark, with the
// targets that apply to it.
func publish(b *testing.B, name string, results, targets figures) {
	b.Run(name, func(b *testing.B) {
		for unit, value := range results {
			target, ok := targets[unit]
			if !ok {
				target = value
			}
			rig.Report(b, unit, value, target)
		}
	})
}
