// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/knshard/knshard/test/internal/rig"
	samplev1 "github.com/knshard/knshard/test/sample/apis/sample/v1"
)

// waitForMetrics waits until one scrape passes all of the checks.
func waitForMetrics(t rig.T, r *rig.Replica, what string, checks ...func(rig.Metrics) error) (got rig.Metrics) {
	t.Helper()
	rig.Eventually(t, "the metrics show that "+what, func() (err error) {
		got, err = r.Scrape(t.Context())
		for _, check := range checks {
			err = errors.Join(err, check(got))
		}
		return err
	})
	return got
}

// is takes the arguments of rig.Metrics.Sum.
func is(want float64, name string, labels ...string) func(rig.Metrics) error {
	return func(m rig.Metrics) error {
		if sum, served := m.Sum(name, labels...); !served || sum != want {
			return fmt.Errorf("%s%v is %v, and not %v; served: %t", name, labels, sum, want, served)
		}
		return nil
	}
}

func rose(name string) func(rig.Metrics) error {
	return func(m rig.Metrics) error {
		if !m.Positive(name) {
			return fmt.Errorf("%s has not risen", name)
		}
		return nil
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Gate: rig.GateOff})
	c.ServeMetrics()
	keys := c.Populate(rig.Tenants(20), 1, samplev1.WidgetSpec{})
	a := c.Leased("a", "--drop-selector")
	waitForMetrics(t, a, "one replica has everything", is(40, "objects"), is(1, "rows"), is(0, "rows_unowned"), is(0, "server_filtering"),
		is(0, "fencings_total"), is(1, "handovers_total"), is(1, "sync_duration_seconds_count"), is(0, "lookups_not_held_total"), is(0, "cut_off"))
	b := c.Leased("b", "--drop-selector")
	c.WaitLevel(len(keys), a, b)
	for key, holder := range c.WaitExact(a, b) {
		if holder == b {
			for _, mine := range keys {
				rig.Check(t, c.PatchWidget(mine, fmt.Sprintf(`{"spec":{"peer":%q,"every":"1s"}}`, key)))
			}
			break
		}
	}
	level := waitForMetrics(t, a, "it has given half away", is(1, "joined"), is(1, "replicas_wanted"), is(1, "build_info"), is(20, "objects"), is(2, "handovers_total"), is(1, "drain_duration_seconds_count"),
		rose("objects_dropped_total"), rose("borrowed_objects"), rose("borrowed_bytes"), is(0, "borrowed_whole"), is(0, "lookups_not_held_total"), rose("busy_workers"))
	c.DeleteLeases()
	got := waitForMetrics(t, a, "it has lost its Lease", is(1, "fencings_total"), is(0, "rows"), is(1, "rows_unowned"), is(1, "rows_waiting", "cause", "table-lost"))
	c.RestartServer(rig.GateOff, func() { waitForMetrics(t, a, "renewals fail", rose("renewal_failures_total"), is(1, "cut_off")) })

	checkAllIsServed(t, distinct(append(got, level...)))
}

// checkAllIsServed looks for whatever the alerts, the dashboard and the manual name, be it a metric or a label.
func checkAllIsServed(t *testing.T, got rig.Metrics) {
	served := sets.New("kn_shard_pod") // Rows with no owner have none.
	for _, sample := range got {
		name := string(sample.Metric["__name__"])
		served.Insert(name, strings.TrimSuffix(name, "_count"))
		for label := range sample.Metric {
			served.Insert(string(label))
		}
	}
	for _, file := range []string{"config/prometheus/alerts.yaml", dashboardFile, "config/autoscaler/hpa.yaml", "docs/operating.md", "docs/scaling.md"} {
		text, err := os.ReadFile(filepath.Join(rig.Root(), file))
		rig.Check(t, err)
		if missing := sets.New(regexp.MustCompile(`kn_shard_\w+`).FindAllString(string(text), -1)...).Difference(served); missing.Len() > 0 {
			t.Errorf("%s names %v, which no replica reports", file, sets.List(missing))
		}
	}
	checkDashboardQueries(t, got)
}

const dashboardFile = "config/grafana/dashboard.json"

// dashboardQueries returns the dashboard's queries, with its variables filled in as Grafana would.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(rig.Root(), dashboardFile))
	rig.Check(t, errors.Join(err, json.Unmarshal(text, &dashboard)))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$job", "sample", "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	rig.Check(t, positive(len(queries)))
	return queries
}

// checkDashboardQueries runs each query on series that grow from a real scrape. One
// that does not parse, or that needs a series which is not served, has no result.
func checkDashboardQueries(t *testing.T, scraped rig.Metrics) {
	const minute = model.Duration(time.Minute)
	test := ruleTest{Interval: minute}
	for _, sample := range scraped {
		series := model.LabelSet(sample.Metric).Merge(model.LabelSet{model.JobLabel: "sample", model.InstanceLabel: "a"})
		test.Series = append(test.Series, inputSeries{model.Metric(series).String(), "1+1x5"})
	}
	for _, query := range dashboardQueries(t) {
		test.Queries = append(test.Queries, queryTest{Expr: "absent(" + query + ")", At: 5 * minute})
	}
	if err := promtool(t, ruleTests{Interval: minute, Tests: []ruleTest{test}}); err != nil {
		t.Errorf("a query of the dashboard has no result: %v", err)
	}
}
