// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/knshard/knshard/test/internal/rig"
)

// lines are what a panel draws, by their legends.
type lines map[string]line

type line struct {
	// now is NaN if the line has ended.
	now, peak float64
}

// expectation is how a line must stand. Each pair is the least and the most.
type expectation struct {
	legend    string
	now, peak [2]float64
}

var (
	anything = [2]float64{}
	some     = [2]float64{math.SmallestNonzeroFloat64, math.Inf(1)}
	none     = [2]float64{-0.001, 0.001}
)

func near(value, part float64) [2]float64 { return [2]float64{value * (1 - part), value * (1 + part)} }

func (all lines) check(e expectation) error {
	within := func(value float64, bounds [2]float64) bool {
		return bounds == anything || value >= bounds[0] && value <= bounds[1]
	}
	if l, drawn := all[e.legend]; !drawn || !within(l.now, e.now) || !within(l.peak, e.peak) {
		return fmt.Errorf("want %+v, but it has %+v", e, all)
	}
	return nil
}

var legendVariable = regexp.MustCompile(`{{(\w+)}}`)

// draw evaluates the dashboard as Grafana would, by the titles of its panels.
func (p *prometheus) draw(now time.Time) (map[string]lines, error) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	text, err := os.ReadFile(filepath.Join(rig.Root(), "config", "grafana", "dashboard.json"))
	rig.Check(p.t, errors.Join(err, json.Unmarshal(text, &dashboard)))
	panels := map[string]lines{}
	for _, panel := range dashboard.Panels {
		panels[panel.Title] = lines{}
		for _, target := range panel.Targets {
			matrix, err := p.query(strings.NewReplacer("$job", job, "$__rate_interval", "1m").Replace(target.Expr), p.started, now)
			if err != nil {
				return nil, err
			}
			for _, series := range matrix {
				l := line{now: math.NaN()}
				for _, sample := range series.Values {
					l.peak = max(l.peak, float64(sample.Value))
					if sample.Timestamp.Unix() == now.Unix() {
						l.now = float64(sample.Value)
					}
				}
				legend := legendVariable.ReplaceAllStringFunc(target.LegendFormat, func(v string) string { return string(series.Metric[model.LabelName(strings.Trim(v, "{}"))]) })
				if math.IsNaN(l.peak) || legend == "" && target.LegendFormat != "" {
					return nil, fmt.Errorf("%s has a line with no name or no number: %v", panel.Title, series.Metric)
				}
				panels[panel.Title][legend] = l
			}
		}
	}
	return panels, nil
}

// logged counts the lines with some text in the last five minutes of the sharded pods' logs.
func (o *operator) logged(text string, now time.Time) (n float64) {
	for _, p := range o.processes(true) {
		for line := range strings.Lines(p.Log()) {
			var entry struct{ Timestamp time.Time }
			if strings.Contains(line, text) && json.Unmarshal([]byte(line), &entry) == nil && now.Sub(entry.Timestamp) < 5*time.Minute {
				n++
			}
		}
	}
	return n
}

// expected is for four replicas at rest, after a restart, the fencing of the first two, and a burst in one namespace.
func (p *prometheus) expected(now time.Time) map[string][]expectation {
	s, pods := p.waitSharded(4), p.running()
	var burst struct{ Pod string }
	rig.Check(p.t, json.Unmarshal([]byte(p.sh("kubectl shard which -o json "+p.Namespaces[1])), &burst))
	limit := float64(pods[0].Limit)
	want := map[string][]expectation{
		"Replicas":            {{now: near(4, 0), peak: [2]float64{5, 7}}},
		"Unowned rows":        {{now: none, peak: some}},
		"Replicas cut off":    {{now: none}},
		"Stale caches":        {{now: none}},
		"Undecodable objects": {{peak: none}},
		"Replicas to add":     {{now: none}},
		"Whose keys wait, and why": {
			{legend: pods[0].Name + " not-renewing", peak: some}, {legend: pods[1].Name + " not-renewing", peak: some},
		},
		"Handovers, fencings and failed renewals": {
			{legend: "handovers", now: near(p.logged("Synced rows; admitting", now), 0.15)},
			{legend: "fencings", now: near(2, 0.1)}, {legend: "Leases found lost", now: near(2, 0.1)}, {legend: "failed renewals", peak: [2]float64{0, 4}},
		},
		"Backlog":                         {{burst.Pod, none, [2]float64{30, 300}}},
		"How long keys wait":              {{burst.Pod, none, [2]float64{5, 120}}},
		"Strain":                          {{legend: burst.Pod, peak: [2]float64{0.8, 1}}},
		"Replicas wanted":                 {{legend: "wanted", now: near(float64(s.Wanted.Replicas), 0)}, {legend: "joined", now: near(4, 0)}},
		"Cached bytes":                    {{legend: "capacity", now: [2]float64{limit / 2, limit}}, {legend: "fits nowhere", now: none}},
		"Busy workers":                    {{legend: burst.Pod, peak: [2]float64{1, 6}}},
		"Handover times, 95th percentile": {{legend: "drain", peak: [2]float64{0.001, 20}}, {legend: "sync", now: [2]float64{0.001, 20}}},
		// Each replica has eight sharded resources.
		"Filtering":                 {{legend: "namespace", now: near(4*8, 0)}, {legend: "client", now: none}, {legend: "range", peak: none}},
		"Dropped in the client":     {{legend: "secrets", now: none}},
		"Lookups outside the share": {{legend: "read through", peak: none}, {legend: "not held", peak: none}, {legend: "failed", peak: none}},
		"Borrowed":                  {{legend: "secrets", now: none}},
		"Versions":                  {{legend: s.Replicas[0].Version, now: near(4, 0)}},
	}
	for _, r := range s.Replicas {
		// Every replica also caches the few objects of the system namespace.
		want["Cached objects"] = append(want["Cached objects"], expectation{legend: r.Pod, now: [2]float64{r.Objects, r.Objects + 20}})
		want["Cached bytes"] = append(want["Cached bytes"], expectation{legend: r.Pod, now: near(r.Bytes, 0.01)})
	}
	return want
}

func (p *prometheus) checkDashboard() {
	rig.EventuallyWithin(p.t, time.Minute, "every panel is true", func() (err error) {
		now := time.Now()
		want := p.expected(now)
		panels, err := p.draw(now)
		for _, title := range slices.Sorted(maps.Keys(panels)) {
			if len(want[title]) == 0 {
				p.t.Fatalf("nothing is expected of the panel %q", title)
			}
			for _, e := range want[title] {
				if wrong := panels[title].check(e); wrong != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", title, wrong))
				}
			}
		}
		return err
	})
	// The first rollout and the frozen pods leave keys unowned, but on schedule.
	alerts, err := p.query("ALERTS", p.started, time.Now())
	rig.Check(p.t, err)
	var pending bool
	for _, alert := range alerts {
		pending = pending || alert.Metric["alertname"] == "ShardRowsUnowned"
		if alert.Metric["alertstate"] == "firing" {
			p.t.Errorf("this has fired: %v", alert.Metric)
		}
	}
	if !pending {
		p.t.Errorf("ShardRowsUnowned was never pending, so the rules may not be loaded: %v", alerts)
	}
}
