// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/knshard/knshard/internal/pure/table"
)

func render(t *testing.T, r result, format string) string {
	t.Helper()
	var out bytes.Buffer
	a := &app{output: output{name: format}}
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
	c.reports[0].Build = nasty
	c.reports[1].Stale = []string{nasty}
	c.reports[2].Waiting, c.reports[2].WaitingFor = true, []string{nasty}
	c.guard("knshard:app", 0)
	s := c.snapshot(t)
	for _, output := range []string{"", "wide", "json", "yaml"} {
		text := render(t, s, output)
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || !strings.Contains(text, `x1b[2J`) {
			t.Errorf("-o %s printed %q", output, text)
		}
	}
}

func TestAnAnswerThatCannotBeWrittenIsAnError(t *testing.T) {
	reader, closed := io.Pipe()
	_ = reader.Close()
	for _, o := range []output{{}, {name: "wide"}, {noHeaders: true}, {name: "json"}, {name: "yaml"}, {name: "name"}} {
		a := &app{output: o}
		a.Out = closed
		if err := a.print(build{"v1", "go1"}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("with %+v, the error is %v", o, err)
		}
	}
}
