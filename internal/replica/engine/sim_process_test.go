// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package engine_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/knshard/knshard/internal/protocol"
	"github.com/knshard/knshard/internal/protocol/coordinator"
	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/replica/engine"
)

// process is one replica: the shipping engine and coordinator, and the clock that they live by.
type process struct {
	link
	cache
	controller

	w      *world
	name   string
	pod    string
	podUID types.UID
	rate   float64
	// ticks counts the readings of the clock, and secondBegan those before this second.
	ticks, second, secondBegan time.Duration
	engine                     *engine.Engine
	coordinator                *coordinator.Coordinator
	notices                    []*notice
	// warnings are its log lines from that level up.
	warnings []string
	exitErr  error

	dead, frozen, leaving bool
	deferred              []func()
	thawedAt              time.Duration
}

// start starts a process. configure may change the shard key and the coordinator's set-up.
func (w *world) start(configure ...func(*coordinator.Config)) *process {
	w.serial++
	p := &process{w: w, name: fmt.Sprintf("p%07d", w.serial), rate: []float64{0.95, 1, 1.05}[w.rng.IntN(3)]}
	p.link.p, p.cache.p, p.controller.p = p, p, p
	p.loaded, p.countedUntil = make([]bool, len(w.points)), make([]time.Duration, len(w.points))
	p.readAt, p.owed, p.fault = make([]time.Duration, len(w.points)), make([]bool, len(w.points)), w.weather
	log := slog.New(logHandler{p: p})
	cfg := coordinator.Config{
		Config: protocol.Config{
			Component: component, Key: hashrange.Namespace, Timing: w.timing, Pod: p.name, Guards: w.guards, Controllers: []string{"queue"}, Log: log, Recorder: recorder{w},
			NewSuffix: func() string { w.serial++; return fmt.Sprintf("%07d", w.serial) },
		},
		Client: p.send,
		Census: func(done func(balance.Points)) { p.after(100*time.Millisecond+w.slow.reads, func() { done(w.points) }) },
	}
	p.capacity = w.capacity
	if p.capacity > 0 {
		cfg.Capacity = func(int64) (toRead, toKeep int64) { return p.capacity, p.capacity + p.capacity/30 }
	}
	cfg.PodUID = types.UID("uid-" + p.name)
	for _, f := range configure {
		f(&cfg)
	}
	p.pod, p.podUID = cfg.Pod, cfg.PodUID
	var err error
	if p.engine, err = engine.New(engine.Config{Key: cfg.Key, Clock: p, Log: log}); err != nil {
		w.failf("%v", err)
	}
	p.engine.AddCache(&p.cache)
	p.subscription = p.engine.Subscribe("queue", &p.controller)
	if p.coordinator, err = p.engine.Join(cfg); err != nil {
		w.failf("%v", err)
	}
	w.procs = append(w.procs, p)
	p.after(0, p.work)
	return p
}

// logHandler keeps a process's warnings, and prints all its lines if the world is verbose.
type logHandler struct {
	slog.Handler
	p *process
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.p.w.verbose
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		line += " " + attr.String()
	}
	if r.Level >= slog.LevelWarn {
		h.p.warnings = append(h.p.warnings, line)
	}
	if h.p.w.verbose {
		fmt.Printf("%9.3f %s %s\n", h.p.w.now.Seconds(), h.p.name, line)
	}
	return nil
}

func (p *process) warned(text string) []string {
	return slices.DeleteFunc(slices.Clone(p.warnings), func(line string) bool { return !strings.Contains(line, text) })
}

// after runs f inside the process: late if that is frozen, and never if it is dead.
func (p *process) after(d time.Duration, f func()) *event {
	return p.w.after(d, func() { p.do(f) })
}

func (p *process) do(f func()) {
	switch {
	case p.dead:
	case p.frozen:
		p.deferred = append(p.deferred, f)
	default:
		f()
		select {
		case <-p.coordinator.Done():
			p.exitErr = p.coordinator.Err()
			p.kill()
		default:
		}
	}
}

func (p *process) kill() {
	p.dead = true
	share := p.engine.Share()
	for i, point := range p.w.points {
		if share.Has(point.Hash) {
			p.w.history[i].deaths++
		}
	}
	p.w.procs = slices.DeleteFunc(p.w.procs, func(other *process) bool { return other == p })
}

// restart kills the process, and starts the next one in its pod.
func (p *process) restart() *process {
	p.kill()
	return p.w.start(func(c *coordinator.Config) { c.Pod, c.PodUID = p.pod, p.podUID })
}

func (p *process) terminate() {
	p.leaving = true
	p.after(0, p.coordinator.Leave)
}

// thaw lets a worker run first, before any timer has had the chance to stop it.
func (p *process) thaw() {
	if p.dead || !p.frozen {
		return
	}
	p.frozen, p.thawedAt = false, p.w.now
	p.reconcile()
	deferred := p.deferred
	p.deferred = nil
	// Goroutines wake in any order.
	p.w.rng.Shuffle(len(deferred), func(i, j int) { deferred[i], deferred[j] = deferred[j], deferred[i] })
	for _, f := range deferred {
		p.do(f)
	}
}

// awake reports whether the process has had a moment to run its timers.
func (p *process) awake() bool {
	return !p.frozen && p.w.now > p.thawedAt+moment
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// maxTicks is more readings of its clock than a process has any use for in a second.
const maxTicks = 5000

// Now never gives the same time twice, since time passes within a real step too.
func (p *process) Now() time.Time {
	p.ticks++
	if second := p.w.now.Truncate(time.Second); second != p.second {
		p.second = second
		p.secondBegan = p.ticks
	}
	if p.ticks-p.secondBegan > maxTicks {
		p.w.failf("a busy loop in %s", p.name)
	}
	return epoch.Add(time.Duration(float64(p.w.now)*p.rate) + p.ticks)
}

// real converts a duration on the process's clock, and rounds it up.
func (p *process) real(d time.Duration) time.Duration {
	return time.Duration(float64(d)/p.rate) + 2
}

func (p *process) AfterFunc(d time.Duration, f func()) clock.Timer {
	return timer{w: p.w, event: p.after(p.real(d), f)}
}

// timer can only be stopped.
type timer struct {
	clock.Timer
	w     *world
	event *event
}

func (t timer) Stop() bool {
	return t.w.cancel(t.event)
}

// recorder keeps only the Events.
type recorder struct{ w *world }

func (recorder) Drained(time.Duration)    {}
func (recorder) Synced(time.Duration)     {}
func (recorder) FencedPeer()              {}
func (recorder) Fenced()                  {}
func (recorder) RenewalFailed()           {}
func (r recorder) Event(e protocol.Event) { r.w.announced = append(r.w.announced, e) }
