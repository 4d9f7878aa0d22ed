// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/internal/pure/gaps"
	"github.com/knshard/knshard/test/internal/rig"
)

// This file holds what a witness saw to the journals.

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
func (w *witness) judge(i int, runs map[string][]rig.Run) verdict {
	const moment = 1500 * time.Millisecond
	l := &w.looks[i]
	afterOutage := slices.ContainsFunc(w.looks[:i+1], func(o look) bool { return o.outage() && l.began.Sub(o.ended) < w.timing.deadline })
	v := verdict{causes: sets.New[gaps.Cause](), calm: true}
	for _, key := range w.keys {
		g, shown := l.gapOf(key)
		switch to := l.ended.Add(moment); {
		case idle(runs[key], l.began.Add(-2*w.timing.period-moment), to):
			v.calm = false
			l.judgeWait(&v, key)
			v.late = append(v.late, lateness(w.looks[i:], key, runs[key])...)
		case shown && idle(runs[key], l.began.Add(-moment/3), l.ended.Add(moment/3)):
			v.calm = false
			v.causes.Insert(g.Cause)
		case !steadily(runs[key], l.began.Add(-w.timing.period-moment), to):
			v.calm = false
		// A replica that has stopped renewing may work on until its deadline, and nobody can know whether it does.
		case shown && g.Cause == gaps.NotRenewing && (afterOutage || !steadily(runs[key], to, to.Add(w.timing.deadline))):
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
	// A process serves metrics a moment before it has joined. No alert can tell it from a stock replica then.
	for r, metrics := range l.scrapes {
		if metrics != nil && !l.reporting() && l.began.Sub(r.Started) < moment {
			v.alarming = false
		}
	}
	if v.calm && l.anyShows(func(m rig.Metrics) bool { return m.Positive("rows_waiting") && !m.Positive("cut_off") }) {
		v.lie = "every key was being reconciled, and the metrics have rows as waiting"
	}
	return v
}

// reporting is false unless a replica that has joined has answered.
func (l *look) reporting() bool {
	return l.anyShows(func(m rig.Metrics) bool { _, served := m.Sum("rows"); return served })
}

// judgeWait is for a key that was not being reconciled.
func (l *look) judgeWait(v *verdict, key string) {
	g, shown := l.gapOf(key)
	reporting := l.reporting()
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
}

// lateness returns by how much a key outwaited the time that the first look gave, unless something else then held it up.
func lateness(looks []look, key string, runs []rig.Run) []time.Duration {
	first, _ := looks[0].gapOf(key)
	next := slices.IndexFunc(runs, func(r rig.Run) bool { return r.Start.After(looks[0].ended) })
	if next < 0 || first.Until.Before(looks[0].began) || slices.ContainsFunc(looks, func(l look) bool {
		g, _ := l.gapOf(key)
		return l.began.Before(runs[next].Start) && (l.outage() || g.Cause == gaps.NoRoom || g.Cause == gaps.Stale || g.Cause == gaps.CannotRead)
	}) {
		return nil
	}
	return []time.Duration{runs[next].Start.Sub(first.Until)}
}

func idle(runs []rig.Run, from, to time.Time) bool {
	return !slices.ContainsFunc(runs, func(r rig.Run) bool { return r.End.After(from) && r.Start.Before(to) })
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

// need says whether "status --check" is to ask for a person.
type need int

const (
	never need = iota
	// perhaps is for a fault that can leave a cache stale, or no replica running, for some seconds.
	perhaps
	surely
)

// testimony is what a witness should have seen.
type testimony struct {
	// causes must each have been shown, for keys that the journals have as waiting.
	causes []gaps.Cause
	person need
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
		if *v = w.judge(i, runs); v.lie != "" && i > 0 && verdicts[i-1].lie != "" {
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
	if !causes.HasAll(want.causes...) || calm == 0 || person && want.person == never || !person && want.person == surely {
		t.Errorf("want the causes %v and a look with every key at work; --check failed: %t, want %t", want.causes, person, want.person == surely)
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
