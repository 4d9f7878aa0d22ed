// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package bench

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// The benchmarks in this file measure the API server. Its objects are small, which leaves sharding the least to save.

const (
	// restTime outlasts a sharded informer's watch.
	restTime = time.Minute
	// maxAuditEvent is the size past which the server's truncation drops an event.
	maxAuditEvent = 100 << 10
)

// pulse has a key reconciled five times a second, for no time. So its pause is measured 0.2 s too long at most.
var pulse = samplev1.WidgetSpec{Every: metav1.Duration{Duration: 200 * time.Millisecond}}

// serverBed is a bed whose replicas are ServiceAccounts, on a server that keeps an audit log.
type serverBed struct {
	*bed
	// account is the variable that gives a replica every right.
	account string
	// pulsing are keys in evenly spaced namespaces.
	pulsing []string
}

func newServerBed(b *testing.B, namespaces, objects int) *serverBed {
	bed := &serverBed{bed: newBed(b, rig.Options{Audit: true})}
	bed.namespaces = rig.Names("tenant-%04d", namespaces)
	bed.next = zipf(namespaces)
	bed.payload = 0
	bed.grow(objects)
	bed.account = "KUBECONFIG=" + bed.Grant("everything", rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: []string{"*"}, Resources: []string{"*"}})
	return bed
}

// argsFor adds to more what a variant needs here. With the gate on no replica asks for Namespaces, so those go without the right.
func (bed *serverBed) argsFor(variant string, more ...string) []string {
	if variant == stock || variant == excluding {
		return append(more, bed.account)
	}
	return append(more, bed.noRight)
}

// spend returns the server's CPU seconds during do, and how long that took. A collection
// costs the server as much as a small move, so only those count that do itself brings about.
func (bed *serverBed) spend(do func()) (seconds float64, took time.Duration) {
	bed.CollectServerGarbage()
	before, began := cpu(bed.T, bed.ServerPID()), time.Now()
	do()
	return cpu(bed.T, bed.ServerPID()) - before, time.Since(began)
}

// startUp starts n replicas, and returns the server's CPU seconds until they have reconciled everything.
func (bed *serverBed) startUp(variant string, n int, more ...string) float64 {
	seconds, _ := bed.spend(func() { bed.waitSynced(variant, bed.start(variant, n, bed.argsFor(variant, more...)...)) })
	return seconds
}

// oneStockStart is the median of three.
func (bed *serverBed) oneStockStart() float64 {
	var runs []float64
	for range 3 {
		runs = append(runs, bed.startUp(stock, 1))
		bed.stopAll()
	}
	return median(runs)
}

// rest measures what the running replicas cost while nothing changes.
func (bed *serverBed) rest() figures {
	audited, _ := bed.Audited(0)
	seats := bed.Seats()
	// Every few minutes the server spends seconds on chores of its own, so this goes by the median period.
	var cores []float64
	_, took := bed.spend(func() {
		for range restTime / retryPeriod {
			before := cpu(bed.T, bed.ServerPID())
			rig.Sleep(bed.T, retryPeriod)
			cores = append(cores, (cpu(bed.T, bed.ServerPID())-before)/retryPeriod.Seconds())
		}
	})
	size, longest := bed.Audited(audited)
	return figures{
		"rest-cores": median(cores), "rest-seats/s": (bed.Seats() - seats) / took.Seconds(),
		"rest-audit-kB/s": float64(size-audited) / 1e3 / took.Seconds(), "longest-audit-event-B": float64(longest),
	}
}

// traffic returns the megabytes that the running replicas read during ten seconds of writes.
func (bed *serverBed) traffic(variant string) figures {
	change, _ := bed.measureChurn(variant, int(churnRate*retryPeriod.Seconds()))
	return figures{"churn-MB": float64(change.Bytes) / 1e6, "lease-MB": float64(change.LeaseBytes) / 1e6}
}

// waitMoved waits until the running replicas have been level, with no move, for longer than one takes. It asks the server nothing.
func (bed *serverBed) waitMoved() {
	var last []int
	var since time.Time
	rig.Eventually(bed.T, "the moves have ended", func() error {
		if loads := bed.WaitLevel(len(bed.keys), bed.Live()...); !slices.Equal(loads, last) {
			last = loads
			since = time.Now()
		}
		if rig.Sleep(bed.T, time.Second); time.Since(since) < 4*time.Second {
			return fmt.Errorf("the replicas have %v", last)
		}
		return nil
	})
}

// move is what a change of the replicas has cost.
type move struct {
	// seconds are the server's, during took.
	seconds     float64
	took, pause time.Duration
}

func (bed *serverBed) move(change func()) move {
	group, began := bed.Live(), time.Now()
	seconds, took := bed.spend(func() {
		change()
		bed.waitMoved()
	})
	ended := time.Now()
	group = append(group, slices.DeleteFunc(bed.Live(), func(r *rig.Replica) bool { return slices.Contains(group, r) })...)
	if overlaps := rig.Overlaps(group...); len(overlaps) > 0 {
		bed.T.Fatalf("reconciles overlapped: %s", overlaps[0])
	}
	return move{seconds, took, rig.LongestPause(bed.pulsing, began, ended, group...)}
}

// stockCosts has the figures of n stock replicas.
func (bed *serverBed) stockCosts(n int) figures {
	defer bed.stopAll()
	start := bed.startUp(stock, n)
	f := bed.traffic(stock)
	maps.Copy(f, bed.rest())
	f["start-cpu-s"] = start
	return f
}

// shardedCosts takes n replicas through a start, writes, a stop, a join and a rest.
func (bed *serverBed) shardedCosts(variant string, n int) figures {
	defer bed.stopAll()
	const journal = "--journal=true"
	start := bed.startUp(variant, n, journal)
	bed.waitMoved()
	bed.churn(zipfWarmUp, rate.Inf)
	f := bed.traffic(variant)
	stop := bed.move(bed.Live()[n/2].Stop)
	join := bed.move(func() { bed.add(variant, n, n, bed.argsFor(variant, journal)...) })
	// This comes last, because a server that has just started overestimates the seats of every list.
	maps.Copy(f, bed.rest())
	f["start-cpu-s"] = start
	for name, m := range map[string]move{"stop": stop, "join": join} {
		f[name+"-cpu-s"] = m.seconds - f["rest-cores"]*m.took.Seconds()
		f[name+"-pause-s"] = m.pause.Seconds()
	}
	return f
}

var serverTargets = figures{
	"start/stock": 1, "stop/one-start": 1, "join/one-start": 1, "stop-pause-s": 2, "join-pause-s": 2, "read/stock": 1.1, "longest-audit-event-B": maxAuditEvent,
}

func (bed *serverBed) costs(b *testing.B, n int) {
	var one float64
	var all figures
	bed.eachGate(func(gate rig.Gate) {
		if gate == rig.GateOn {
			one = bed.oneStockStart()
			all = bed.stockCosts(n)
			all["one-start-cpu-s"] = one
			publish(b, "variant="+stock, all, nil)
		}
		for _, variant := range map[rig.Gate][]string{rig.GateOn: {leases}, rig.GateOff: {excluding, learning}}[gate] {
			f := bed.shardedCosts(variant, n)
			f["start/stock"] = f["start-cpu-s"] / all["start-cpu-s"]
			f["stop/one-start"] = f["stop-cpu-s"] / one
			f["join/one-start"] = f["join-cpu-s"] / one
			f["read/stock"] = float64(n) * f["churn-MB"] / all["churn-MB"]
			f["objects-read/stock"] = float64(n) * (f["churn-MB"] - f["lease-MB"]) / (all["churn-MB"] - all["lease-MB"])
			f["audit/stock"] = f["rest-audit-kB/s"] / all["rest-audit-kB/s"]
			f["seats/stock"] = f["rest-seats/s"] / all["rest-seats/s"]
			publish(b, "variant="+variant, f, serverTargets)
		}
	})
}

// BenchmarkServerCost has ten objects in each namespace.
func BenchmarkServerCost(b *testing.B) {
	const pulses = 125
	for _, namespaces := range []int{500, 5000} {
		b.Run(fmt.Sprint("namespaces=", namespaces), func(b *testing.B) {
			bed := newServerBed(b, namespaces, 10*namespaces)
			var spaced []string
			for chunk := range slices.Chunk(bed.namespaces, namespaces/pulses) {
				spaced = append(spaced, chunk[0])
			}
			bed.pulsing = bed.PopulateAs("pulse", spaced, 1, pulse)
			bed.keys = append(bed.keys, bed.pulsing...)
			// A Widget grows at its first update. These are the ones that get any.
			rig.Parallel(b, namespaces, func(i int) error { return bed.TouchWidget(bed.keys[i]) })
			for _, n := range []int{4, 24} {
				b.Run(fmt.Sprint("N=", n), func(b *testing.B) { bed.costs(b, n) })
			}
		})
	}
}

// BenchmarkServerGrowth starts four replicas on 10,000 objects in 5,000 namespaces, and on 100,000.
func BenchmarkServerGrowth(b *testing.B) {
	type contender struct {
		name, variant string
		args          []string
	}
	contenders := map[rig.Gate][]contender{
		rig.GateOn:  {{stock, stock, nil}, {leases, leases, nil}, {"owner", leases, []string{"--by-owner"}}},
		rig.GateOff: {{excluding, excluding, nil}, {learning, learning, nil}},
	}
	bed, few := newServerBed(b, 5000, 0), map[string]figures{}
	for _, objects := range []int{10_000, 100_000} {
		bed.grow(objects)
		bed.eachGate(func(gate rig.Gate) {
			for _, c := range contenders[gate] {
				f := figures{"start-cpu-s": bed.startUp(c.variant, 4, c.args...)}
				if c.variant != stock {
					for _, r := range bed.Live() {
						f["sync-s"] = max(f["sync-s"], firstSync(b, r).Seconds())
					}
				}
				bed.stopAll()
				for unit, before := range few[c.name] {
					f["x-"+unit] = f[unit] / before
				}
				few[c.name] = f
				publish(b, fmt.Sprintf("objects=%d/variant=%s", objects, c.name), f, figures{"x-start-cpu-s": 11, "x-sync-s": 11})
			}
		})
	}
}
