// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package protocol_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "Rewrite what happens in the stories.")

// TestStories plays the files in testdata. A line that begins with ">" is a command, and the indented
// lines below it are what happens then: the second, the replica, and what it logs or is assigned.
//
//	start POD      starts a replica, with default timings
//	stop POD       tells it to leave
//	kill POD       ends it
//	stock holds    has a stock replica take its Lease; "stock releases" is its stop
//	run TIME       lets time pass; "skip TIME" does so without telling
//
// The namespaces are A to F. A read takes 2 s, and a proof or a flush 1 s.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no stories: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := newStage(t)
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					s.told.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, "> "); ok {
					s.play(command)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(s.told.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), s.told.String()); diff != "" {
				t.Errorf("the story has changed; if that is right, run with -update (-want +got):\n%s", diff)
			}
		})
	}
}

func (s *stage) play(command string) {
	switch verb, object, _ := strings.Cut(strings.TrimSpace(command), " "); verb {
	case "start":
		s.start(object)
	case "stop":
		s.actor(object).leave()
	case "kill":
		s.actor(object).dead = true
	case "stock":
		s.setStock(object == "holds")
	case "run", "skip":
		d, err := time.ParseDuration(object)
		if err != nil {
			s.t.Fatal(err)
		}
		s.quiet = verb == "skip"
		s.run(d)
		s.quiet = false
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}
