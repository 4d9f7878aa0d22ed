// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"bytes"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

func render(t *testing.T, r result, output format) string {
	t.Helper()
	var out bytes.Buffer
	a := &app{output: output}
	a.Out = &out
	if err := a.print(r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestClusterTextCannotDriveTheTerminal(t *testing.T) {
	const nasty = "x\x1b[2J\r\n\t\u009b\u202e\x7f"
	c := newCluster(nasty, "b", "c")
	c.reports[0].LargestNamespace, c.reports[0].Largest, c.reports[0].Whole = nasty, 100, []string{nasty}
	c.reports[0].Paused, c.reports[0].Undecodable = []table.Pause{{Cause: nasty, Ranges: c.reports[0].Synced}}, []string{nasty}
	c.reports[0].Borrowed = []table.Borrowed{{Resource: nasty, Objects: 1}}
	c.reports[1].Stale = []string{nasty}
	c.reports[2].Waiting, c.reports[2].WaitingFor = true, []string{nasty}
	c.guard("knshard:app", 0)
	s := c.snapshot(t)
	for _, output := range []format{"", "wide", "json", "yaml"} {
		text := render(t, s, output)
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || !strings.Contains(text, `x1b[2J`) {
			t.Errorf("-o %s printed %q", output, text)
		}
	}
}

func TestPlanNamesWhatIsTooBig(t *testing.T) {
	byNamespace := map[string]int{"giant": 1000, "a": 10, "b": 10}
	weights := map[uint64]int{}
	for name, n := range byNamespace {
		weights[hashrange.Hash(name)] = n
	}
	p := newPlan(hashrange.Namespace, balance.NewPoints(weights), byNamespace, 5)
	if diff := cmp.Diff([]namespace{{"giant", 1000}}, p.TooBig); diff != "" {
		t.Errorf("too big (-want +got):\n%s", diff)
	}
	var all hashrange.Set
	for _, text := range p.names() {
		s, err := hashrange.Parse(text)
		if err != nil || all.Overlaps(s.Ranges) {
			t.Fatalf("%q is invalid, or overlaps another: %v", text, err)
		}
		all = all.Union(s.Ranges)
	}
	if !all.Equal(hashrange.All()) {
		t.Errorf("the selectors cover only %v", all)
	}
}
