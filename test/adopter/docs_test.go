// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package adopter

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/knshard/knshard/test/internal/rig"
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), name))
	rig.Check(t, err)
	return string(text)
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) (found []string) {
	t.Helper()
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		found = append(found, m[1])
	}
	return found
}

// sides returns the text before and after a diff.
func sides(diff string) (before, after string) {
	for line := range strings.Lines(diff) {
		text := line[min(1, len(line)-1):]
		if line[0] != '+' {
			before += text
		}
		if line[0] != '-' {
			after += text
		}
	}
	return before, after
}

func files(t *testing.T, suffix string) (names []string) {
	rig.Check(t, fs.WalkDir(os.DirFS(rig.Root()), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// The README's program is built by TestREADMEProgramFromGit. All other Go code
// in the manual must be an excerpt of a file that is compiled.
func TestCodeInTheManualIsCompiled(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources []string
	for _, name := range files(t, ".go") {
		sources = append(sources, squeeze(read(t, name)))
	}
	checked := 0
	for _, page := range files(t, ".md") {
		for _, block := range blocks(t, page, "go") {
			if checked++; !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, squeeze(block)) }) {
				t.Errorf("%s has code that is in no Go file:\n%s", page, block)
			}
		}
	}
	if checked == 0 {
		t.Error("found no code")
	}
}

// anchors returns those of a page's headings, as GitHub makes them.
func anchors(t *testing.T, page string) (all []string) {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(read(t, page), -1) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			if _, err := os.Stat(filepath.Join(rig.Root(), target)); err != nil || m[2] != "" && !slices.Contains(anchors(t, target), m[2]) {
				t.Errorf("%s has the link %s, which leads nowhere", page, m[0][1:])
			}
		}
	}
}
