// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/protocol/leasetest"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

const (
	namespaces = "ABCDEF"
	guard      = "story.queue.00-of-01"
	latency    = 10 * time.Millisecond
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// stage runs Machines against Leases in memory, with no fault. The simulation in package engine has the faults.
type stage struct {
	t      *testing.T
	now    time.Time
	cues   []cue
	store  *leasetest.Store
	points balance.Points
	actors []*actor
	told   strings.Builder
	quiet  bool
}

type cue struct {
	at  time.Time
	run func()
}

func newStage(t *testing.T) *stage {
	s := &stage{t: t, now: dawn, store: leasetest.NewStore()}
	for i := range len(namespaces) {
		s.points = append(s.points, balance.Point{Hash: uint64(i+1) << 60, Load: table.Load{Objects: 100, Bytes: 1 << 20}})
	}
	s.store.Now = func() time.Time { return s.now }
	s.store.Changed = func(l *coordinationv1.Lease, deleted bool) {
		for _, a := range s.actors {
			a.after(latency, func() {
				if a.machine.Observe(s.now, l, deleted) {
					a.step(protocol.Tick{})
				}
			})
		}
	}
	return s
}

func (s *stage) run(d time.Duration) {
	end := s.now.Add(d)
	for {
		slices.SortStableFunc(s.cues, func(a, b cue) int { return a.at.Compare(b.at) })
		if len(s.cues) == 0 || s.cues[0].at.After(end) {
			s.now = end
			return
		}
		next := s.cues[0]
		s.cues = s.cues[1:]
		s.now = next.at
		next.run()
	}
}

func (s *stage) setStock(holds bool) {
	l, err := s.store.Get(s.t.Context(), guard, metav1.GetOptions{})
	if err != nil {
		l = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: guard}}
	}
	l.Spec = coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(60))}
	if holds {
		l.Spec.HolderIdentity = new("stock")
	}
	if _, err := s.store.Update(s.t.Context(), l, metav1.UpdateOptions{}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) actor(pod string) *actor {
	return s.actors[slices.IndexFunc(s.actors, func(a *actor) bool { return a.pod == pod && !a.dead })]
}

// names returns the namespaces in ranges.
func (s *stage) names(ranges hashrange.Set) (names string) {
	for i, p := range s.points {
		if ranges.Has(p.Hash) {
			names += namespaces[i : i+1]
		}
	}
	return "[" + names + "]"
}

// actor is a replica, and the driver of its Machine. It is the Machine's log handler too.
type actor struct {
	slog.Handler
	*stage
	pod      string
	dead     bool
	machine  *protocol.Machine
	last     protocol.Output
	progress protocol.Progress
	state    string
}

func (s *stage) start(pod string) {
	a := &actor{stage: s, pod: pod, state: "admits [], watches []"}
	s.actors = append(s.actors, a)
	var err error
	a.machine, err = protocol.New(protocol.Config{
		Component: "story", Key: hashrange.Namespace, Pod: pod, PodUID: "uid", Guards: []string{guard}, Log: slog.New(a), Recorder: a,
		Timing:    protocol.Timing{LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second, DrainLimit: 20 * time.Second},
		NewSuffix: func() string { return fmt.Sprint(pod, s.now.Unix()) },
	}, a)
	if err != nil {
		s.t.Fatal(err)
	}
	a.after(0, func() { a.step(protocol.Tick{}) })
}

func (a *actor) leave() {
	a.after(0, func() { a.step(protocol.Leave{}) })
}

func (a *actor) after(d time.Duration, run func()) {
	a.cues = append(a.cues, cue{a.now.Add(d), func() {
		if !a.dead {
			run()
		}
	}})
}

func (a *actor) step(in protocol.Input) {
	last, out := a.last, a.machine.Step(a.now, in)
	a.last = out
	a.assign(last.Assignment, out.Assignment)
	a.dead = out.Done
	for _, r := range out.Requests {
		a.after(latency, func() { a.step(coordinator.Do(a.t.Context(), a.store, r)) })
	}
	if out.Census {
		a.tell("Counts the objects")
		a.after(time.Second, func() { a.step(protocol.Counted{Points: a.points}) })
	}
	if out.Flush.Number > last.Flush.Number {
		a.tell("Flushes the deletions in " + a.names(out.Flush.Ranges))
		a.after(time.Second, func() { a.step(protocol.Flushed{Number: out.Flush.Number}) })
	}
	a.after(out.Wake.Sub(a.now), func() {
		if a.last.Wake.Equal(out.Wake) {
			a.step(protocol.Tick{})
		}
	})
}

func (a *actor) assign(old, now protocol.Assignment) {
	read := a.progress.Synced.Union(a.progress.Warm)
	a.progress = protocol.Progress{Synced: a.progress.Synced.Intersect(now.Cache), Warm: read.Intersect(now.Warm)}
	a.fill(time.Second, now.Cache.Intersect(old.Warm))
	a.fill(2*time.Second, now.Cache.Union(now.Warm).Minus(old.Cache).Minus(old.Warm))
	admitted := now.Admit.Intersect(a.progress.Synced)
	if state := fmt.Sprintf("admits %s, watches %s", a.names(admitted), a.names(now.Cache.Union(now.Warm))); state != a.state {
		a.state = state
		a.tell("= " + state)
	}
}

func (a *actor) fill(took time.Duration, ranges hashrange.Set) {
	if ranges.Empty() {
		return
	}
	a.after(took, func() {
		a.progress.Synced = a.progress.Synced.Union(ranges.Intersect(a.last.Assignment.Cache))
		a.progress.Warm = a.progress.Warm.Union(ranges.Intersect(a.last.Assignment.Warm))
		a.step(protocol.Tick{})
	})
}

func (a *actor) tell(what string) {
	if !a.quiet {
		fmt.Fprintf(&a.told, "  %5.1f %s %s\n", a.now.Sub(dawn).Seconds(), a.pod, what)
	}
}

func (*actor) Enabled(context.Context, slog.Level) bool { return true }

func (a *actor) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		if slices.Contains([]string{"to", "reason", "because", "pod"}, attr.Key) {
			line += fmt.Sprintf(" (%s: %v)", attr.Key, attr.Value)
		}
	}
	a.tell(line)
	return nil
}

func (*actor) Drained(time.Duration) {}
func (*actor) Synced(time.Duration)  {}
func (*actor) FencedPeer()           {}
func (*actor) Fenced()               {}
func (*actor) RenewalFailed()        {}
func (*actor) Event(protocol.Event)  {}

func (a *actor) Progress() protocol.Progress            { return a.progress }
func (*actor) Busy(hashrange.Set) []string              { return nil }
func (*actor) Bytes() (share, borrowed int64)           { return 0, 0 }
func (*actor) Borrowed() []table.Borrowed               { return nil }
func (*actor) Pinned() hashrange.Set                    { return nil }
func (*actor) Activity(hashrange.Set) protocol.Activity { return protocol.Activity{} }

func (a *actor) Load(ranges hashrange.Set) (balance.Points, string) {
	return a.points.Within(ranges), ""
}
