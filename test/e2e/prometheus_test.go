// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/knshard/knshard/test/internal/rig"
)

// promtool runs tests with Prometheus' own engine.
func promtool(t *testing.T, tests ruleTests) error {
	t.Helper()
	program := rig.Tool(t, "promtool")
	text, err := yaml.Marshal(tests)
	rig.Check(t, err)
	path := filepath.Join(t.TempDir(), "input.yaml")
	rig.Check(t, os.WriteFile(path, text, 0o600))
	if out, err := rig.Output(t.Context(), rig.Root(), nil, program, "test", "rules", path); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// These are the parts of promtool's format that are used.
type (
	ruleTests struct {
		RuleFiles []string       `json:"rule_files"`
		Interval  model.Duration `json:"evaluation_interval"`
		Tests     []ruleTest     `json:"tests"`
	}
	ruleTest struct {
		Interval model.Duration `json:"interval"`
		Series   []inputSeries  `json:"input_series"`
		Queries  []queryTest    `json:"promql_expr_test"`
	}
	inputSeries struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	queryTest struct {
		Expr string         `json:"expr"`
		At   model.Duration `json:"eval_time"`
		Want []wantSample   `json:"exp_samples"`
	}
	wantSample struct {
		Labels string  `json:"labels"`
		Value  float64 `json:"value"`
	}
)

// replay returns the looks as Prometheus would have scraped them, with the verdicts beside them.
func (w *witness) replay(verdicts []verdict) (series []inputSeries, steps int) {
	step := func(l *look) int { return int(l.began.Sub(w.looks[0].began).Round(lookInterval) / lookInterval) }
	steps = step(&w.looks[len(w.looks)-1]) + 1
	values := map[string][]string{}
	for i := range w.looks {
		l, v := &w.looks[i], verdicts[i]
		now := map[string]string{
			"journals_alarming": fmt.Sprint(oneIf(v.alarming && v.lie == "")),
			"journals_calm":     fmt.Sprint(oneIf(v.calm && v.lie == "")),
		}
		for r, metrics := range l.scrapes {
			target := model.LabelSet{model.JobLabel: "sample", model.InstanceLabel: model.LabelValue(fmt.Sprint(r.Name, "-", r.PID()))}
			if now["up"+target.String()] = fmt.Sprint(oneIf(metrics != nil)); metrics != nil {
				for _, sample := range *metrics {
					now[model.Metric(model.LabelSet(sample.Metric).Merge(target)).String()] = sample.Value.String()
				}
			}
		}
		for name := range now {
			if values[name] == nil {
				values[name] = slices.Repeat([]string{"_"}, steps)
			}
		}
		for name, list := range values {
			list[step(l)] = cmp.Or(now[name], "stale")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		series = append(series, inputSeries{name, strings.Join(values[name], " ")})
	}
	return series, steps
}

// checkAlerts runs the rules that ship on what was scraped. Their waits are meant
// for the default timings, so time is stretched until a lease lasts a minute.
func (w *witness) checkAlerts(verdicts []verdict, pages []string) {
	series, steps := w.replay(verdicts)
	interval := model.Duration(float64(lookInterval) * time.Minute.Seconds() / w.timing.lease.Seconds())
	end := interval * model.Duration(steps)
	ever := func(expr string) string {
		return fmt.Sprintf("max_over_time((%s)[%v:%v])", expr, end+interval, interval)
	}
	fired := queryTest{Expr: "max by (alertname) (" + ever(`ALERTS{severity="critical",alertstate="firing"}`) + ")", At: end}
	for _, name := range pages {
		fired.Want = append(fired.Want, wantSample{fmt.Sprintf("{alertname=%q}", name), 1})
	}
	if err := promtool(w.t, ruleTests{
		RuleFiles: []string{filepath.Join(rig.Root(), "config", "prometheus", "alerts.yaml")},
		Interval:  interval,
		Tests: []ruleTest{{Interval: interval, Series: series, Queries: []queryTest{
			// A critical alert is pending or firing whenever keys wait, and never while all are at work.
			// A cache can be stale on a replica that has no keys, though, and a failed transform holds up no other key.
			{Expr: ever(`journals_alarming == 1 unless on () ALERTS{severity="critical"}`), At: end},
			{Expr: ever(`ALERTS{severity="critical",alertname!~"ShardCacheStale|ShardObjectUndecodable"} and on () journals_calm == 1`), At: end},
			fired,
		}}},
	}); err != nil {
		w.t.Errorf("the alerts disagree with the journals: %v", err)
	}
}
