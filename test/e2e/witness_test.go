// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/gaps"
	"github.com/knshard/knshard/test/internal/rig"
)

// timing is that of config-leader-election.
type timing struct {
	lease, deadline, period time.Duration
}

// witness looks once a second at what the person on call would: "kubectl shard
// status --check" and every replica's metrics. Afterwards it holds each look to the journals.
type witness struct {
	t      *testing.T
	c      *rig.Cluster
	timing timing
	// keys are always due, so one that is not being reconciled is waiting.
	keys  []string
	looks []look
	stop  func()
}

// look is what was shown between two times.
type look struct {
	began, ended time.Time
	exit         int
	status       shownStatus
	text         string
	// scrapes has every process that runs. Its metrics are nil if it did not answer.
	scrapes map[*rig.Replica]*rig.Metrics
}

type shownStatus struct {
	Stock                     bool
	Unowned, Moving, HeldBack []shownGap
}

type shownGap struct {
	Cause      gaps.Cause
	Pod        string
	Namespaces []string
	Until      time.Time
}

const lookInterval = time.Second

func startWitness(t *testing.T, c *rig.Cluster, timing timing, keys []string) *witness {
	w, p := &witness{t: t, c: c, timing: timing, keys: slices.Clone(keys)}, newPlugin(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(lookInterval); ctx.Err() == nil; <-tick {
			w.looks = append(w.looks, takeLook(context.WithoutCancel(ctx), c, p))
		}
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

func takeLook(ctx context.Context, c *rig.Cluster, p plugin) look {
	l := look{began: time.Now(), scrapes: map[*rig.Replica]*rig.Metrics{}}
	var mu sync.Mutex
	var scraping sync.WaitGroup
	for _, r := range c.Live() {
		scraping.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, 2*lookInterval)
			defer cancel()
			metrics, err := r.Scrape(ctx)
			mu.Lock()
			defer mu.Unlock()
			if l.scrapes[r] = nil; err == nil {
				l.scrapes[r] = &metrics
			}
		})
	}
	cmd := p.command(ctx, "status", inSystem, "--check", "--output=json", "--request-timeout=5s")
	out, _ := cmd.CombinedOutput()
	// Whatever is not JSON comes with the status 1.
	_ = json.Unmarshal(out, &l.status)
	scraping.Wait()
	l.exit, l.text, l.ended = cmd.ProcessState.ExitCode(), strings.Join(strings.Fields(string(out)), " "), time.Now()
	return l
}

// gapOf returns the gap that names key's namespace.
func (l *look) gapOf(key string) (shownGap, bool) {
	namespace, _, _ := strings.Cut(key, "/")
	for _, g := range slices.Concat(l.status.Unowned, l.status.Moving, l.status.HeldBack) {
		if slices.Contains(g.Namespaces, namespace) {
			return g, true
		}
	}
	return shownGap{}, false
}

// anyShows reports whether a replica's metrics pass the test.
func (l *look) anyShows(test func(rig.Metrics) bool) bool {
	for _, m := range l.scrapes {
		if m != nil && test(*m) {
			return true
		}
	}
	return false
}

// verdict is how one look stands with the journals.
type verdict struct {
	// lie says what was shown wrongly, if anything was.
	lie string
	// causes are those given for keys that were waiting. They have unreachable if the status could not be had.
	causes sets.Set[gaps.Cause]
	// alarming is set if keys waited for more than a handover, and calm if every key was at work.
	alarming, calm bool
	// late is by how much keys outwaited the time that was given.
	late []time.Duration
}

// These stand for what is shown in place of a cause.
const (
	unreachable gaps.Cause = "no status"
	stockHasIt  gaps.Cause = "stock"
)

// judge allows two missed renewals for a wait to show, and a moment for everything else.
func (w *witness) judge(l *look, runs map[string][]rig.Run) verdict {
	const moment = 1500 * time.Millisecond
	v := verdict{causes: sets.New[gaps.Cause](), calm: true}
	for _, key := range w.keys {
		g, shown := l.gapOf(key)
		switch from, to := l.began.Add(-2*w.timing.period-moment), l.ended.Add(moment); {
		case !slices.ContainsFunc(runs[key], func(r rig.Run) bool { return r.End.After(from) && r.Start.Before(to) }):
			v.calm = false
			w.judgeWait(&v, l, key, runs[key])
		case !steadily(runs[key], l.began.Add(-2*moment), to):
			v.calm = false
		// A replica that has stopped renewing may work on until its deadline, and nobody can know whether it does.
		case shown && g.Cause == gaps.NotRenewing && !steadily(runs[key], to, to.Add(w.timing.deadline)):
			v.calm = false
		case shown:
			v.lie = fmt.Sprintf("%s was being reconciled, and the status has it as %s", key, g.Cause)
		case l.exit != 1:
			last := runs[key][slices.IndexFunc(runs[key], func(r rig.Run) bool { return r.Start.After(l.began) })].Replica
			if stock := strings.HasPrefix(last.Name, "stock"); stock != l.status.Stock {
				v.lie = fmt.Sprintf("%s was being reconciled by %s, and the status says of stock: %t", key, last.Name, l.status.Stock)
			} else if stock {
				v.causes.Insert(stockHasIt)
			}
		}
	}
	if v.calm && l.anyShows(func(m rig.Metrics) bool { return m.Positive("rows_waiting") && !m.Positive("cut_off") }) {
		v.lie = "every key was being reconciled, and the metrics have rows as waiting"
	}
	return v
}

// judgeWait is for a key that was not being reconciled.
func (w *witness) judgeWait(v *verdict, l *look, key string, runs []rig.Run) {
	g, shown := l.gapOf(key)
	reporting := l.anyShows(func(m rig.Metrics) bool { _, served := m.Sum("rows"); return served })
	switch {
	case l.exit == 1:
		g.Cause = unreachable
		if reporting && !l.anyShows(func(m rig.Metrics) bool { return m.Positive("rows_unowned") }) {
			v.lie = key + " was waiting, and the metrics have no row as unowned"
		}
	case !shown:
		v.lie = key + " was waiting, and the status does not name its namespace"
		return
	case reporting && !l.anyShows(func(m rig.Metrics) bool {
		return m.Positive("rows_waiting", "cause", string(g.Cause), "pod", g.Pod) && (m.Positive("rows_unowned") || !g.Cause.Unowned())
	}):
		v.lie = fmt.Sprintf("%s was waiting as %s for %q, and the metrics do not say so", key, g.Cause, g.Pod)
	}
	v.causes.Insert(g.Cause)
	v.alarming = v.alarming || !g.Cause.Moving()
	if i := slices.IndexFunc(runs, func(r rig.Run) bool { return r.Start.After(l.ended) }); i >= 0 && !g.Until.IsZero() {
		v.late = append(v.late, runs[i].Start.Sub(g.Until))
	}
}

// steadily reports whether a key's reconciles began at least once a second between two times.
func steadily(runs []rig.Run, from, to time.Time) bool {
	for _, r := range runs {
		if r.Start.After(from) && r.Start.Sub(from) < time.Second {
			from = r.Start
		}
	}
	return from.After(to)
}

// testimony is what a witness should have seen.
type testimony struct {
	// causes must each have been shown, for keys that the journals have as waiting.
	causes []gaps.Cause
	// person is whether "status --check" is to fail at any time that the status can be had.
	person bool
	// pages are the critical alerts that fire.
	pages []string
}

// conclude fails unless all that was shown is true, and is what was wanted.
func (w *witness) conclude(want testimony) {
	w.stop()
	t, runs := w.t, rig.Runs(w.c.Replicas...)
	verdicts, causes := make([]verdict, len(w.looks)), sets.New[gaps.Cause]()
	var late []time.Duration
	var calm, waiting, lies int
	var person bool
	for i := range w.looks {
		l, v := &w.looks[i], &verdicts[i]
		// The status and the metrics are not of one instant, so a change may show in one look too late.
		if *v = w.judge(l, runs); v.lie != "" && i > 0 && verdicts[i-1].lie != "" {
			if lies++; lies < 4 {
				t.Errorf("after %v, %s: %.1500s", l.began.Sub(w.looks[0].began).Round(time.Second), v.lie, l.text)
			}
		}
		if person = person || l.exit == 2 && i > 0 && w.looks[i-1].exit == 2; v.lie == "" {
			causes, late = causes.Union(v.causes), append(late, v.late...)
			calm, waiting = calm+oneIf(v.calm), waiting+oneIf(!v.calm && v.causes.Len() > 0)
		}
	}
	t.Logf("%d looks: %d with every key at work, and %d with keys waiting as %v", len(w.looks), calm, waiting, sets.List(causes))
	if !causes.HasAll(want.causes...) || calm == 0 || person != want.person {
		t.Errorf("want the causes %v and a look with every key at work; --check failed: %t, want %t", want.causes, person, want.person)
	}
	if last := w.looks[len(w.looks)-1]; last.exit != 0 {
		t.Errorf("--check still fails: %.1500s", last.text)
	}
	if len(late) > 0 {
		t.Logf("work resumed between %.1f and %.1f s after the time that the status gave", slices.Min(late).Seconds(), slices.Max(late).Seconds())
		if slices.Max(late) > w.timing.lease {
			t.Error("that is off by more than a lease duration")
		}
	}
	w.checkAlerts(verdicts, want.pages)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
