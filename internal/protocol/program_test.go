// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol

import (
	"strings"
	"testing"

	"github.com/knshard/knshard/internal/pure/table"
)

func TestProgramsClashIfAKeyCouldHaveTwoOwners(t *testing.T) {
	// A program is its controllers at the start, a slash, and those that it runs on the leader.
	parse := func(text string) program {
		controllers, undivided, _ := strings.Cut(text, "/")
		return newProgram(&Config{Controllers: strings.Fields(controllers), Undivided: strings.Fields(undivided)})
	}
	for _, tc := range []struct {
		a, b  string
		clash bool
	}{
		{"x y/", "x/", false},
		{"x y/y", "x y/y", false},
		{"x y/y", "x/", false},
		{"x y/y", "x y/", true},
		{"x/late", "x/late", false},
		{"x/late", "x/", true},
		{"/late", "/", true},
	} {
		for _, pair := range [][2]string{{tc.a, tc.b}, {tc.b, tc.a}} {
			other := parse(pair[1])
			if got := parse(pair[0]).stranger(&bucket{report: &table.Report{Controllers: other.controllers, Undivided: other.undivided}}); got != tc.clash {
				t.Errorf("%q beside %q: got %t", pair[0], pair[1], got)
			}
		}
	}
}
