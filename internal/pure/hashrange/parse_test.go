// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import (
	"fmt"
	"strings"
	"testing"
)

const (
	lowerHalf  = "shardRange(object.metadata.uid, '0x0000000000000000', '0x8000000000000000')"
	upperHalf  = "shardRange(object.metadata.uid, '0x8000000000000000', '0x10000000000000000')"
	everything = "shardRange(object.metadata.uid, '0x0000000000000000', '0x10000000000000000')"
)

func uidRange(start, end string) string {
	return fmt.Sprintf("shardRange(object.metadata.uid, '%s', '%s')", start, end)
}

var accepted = map[string]struct{ text, want string }{
	"canonical":       {lowerHalf, lowerHalf},
	"short hex":       {uidRange("0x0", "0x8000000000000000"), lowerHalf},
	"upper case":      {uidRange("0XA", "0xFF"), uidRange("0x000000000000000a", "0x00000000000000ff")},
	"double quotes":   {strings.ReplaceAll(lowerHalf, "'", `"`), lowerHalf},
	"no spaces":       {strings.ReplaceAll(lowerHalf, " ", ""), lowerHalf},
	"extra spaces":    {" shardRange ( object . metadata . uid ,\t' 0x0 ' ,\u00a0'0x8000000000000000' ) ", lowerHalf},
	"folded":          {"\ufeff" + strings.ReplaceAll(lowerHalf, " ", "\r\n  ") + "\n", lowerHalf},
	"unordered":       {upperHalf + " || " + uidRange("0x0", "0x1"), uidRange("0x0000000000000000", "0x0000000000000001") + " || " + upperHalf},
	"touching":        {upperHalf + "||" + lowerHalf, everything},
	"overlapping":     {lowerHalf + " || " + uidRange("0x5", "0x7"), lowerHalf},
	"parentheses":     {"((" + lowerHalf + ") || " + upperHalf + ")", everything},
	"namespace field": {example, example},
}

func TestParseCanonicalises(t *testing.T) {
	for name, tc := range accepted {
		t.Run(name, func(t *testing.T) {
			got, err := Parse(tc.text)
			if err != nil || got.String() != tc.want {
				t.Errorf("Parse(%q) = %q, %v; want %q", tc.text, got, err, tc.want)
			}
		})
	}
}

func TestParsePointsAtTheFault(t *testing.T) {
	short := make([]string, 1400)
	for i := range short {
		short[i] = uidRange(fmt.Sprintf("%#x", 2*i), fmt.Sprintf("%#x", 2*i+1))
	}
	for name, tc := range map[string]struct{ text, want string }{
		"empty":            {" \n", "it is empty"},
		"label selector":   {"app=web", `character 1, near "app=web": expected a call`},
		"another field":    {strings.Replace(lowerHalf, "uid", "name", 1), `character 12, near "object.metadata.name`},
		"mixed fields":     {lowerHalf + " || " + example, "mixes the fields"},
		"start at end":     {uidRange("0x5", "0x05"), "start must be less than the end"},
		"start past end":   {uidRange("0x6", "0x5"), "start must be less than the end"},
		"start at the top": {uidRange(top, top), "start must be less than the end"},
		"past the top":     {uidRange("0x0", "0x10000000000000001"), "at most " + top},
		"no prefix":        {uidRange("0", "0x5"), "starts with 0x"},
		"not hex":          {uidRange("0x0", "0xg"), "hexadecimal digits"},
		"no digits":        {uidRange("0x", "0x5"), "hexadecimal digits"},
		"no quotes":        {strings.ReplaceAll(lowerHalf, "'", ""), "straight quotes"},
		"curly quotes":     {strings.ReplaceAll(lowerHalf, "'", "’"), "straight quotes"},
		"open quote":       {strings.TrimSuffix(lowerHalf, "')"), "not closed"},
		"open call":        {strings.TrimSuffix(lowerHalf, ")"), "at its end: expected ')'"},
		"and":              {lowerHalf + " && " + upperHalf, `character 77, near "&& `},
		"negation":         {"!" + lowerHalf, "character 1"},
		"other CEL":        {lowerHalf + " || true", `near "true"`},
		"dangling or":      {lowerHalf + " ||", "at its end"},
		"too long":         {lowerHalf + strings.Repeat(" ", MaxSelectorLength), "length limit"},
		"too long in full": {strings.Join(short, "||"), "written out in full"},
		"deep nesting":     {strings.Repeat("(", 100_000), "parentheses nest"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse(tc.text)
			if err == nil || !strings.Contains(err.Error(), "selector") || !strings.Contains(err.Error(), tc.want) {
				t.Fatalf("Parse() error = %v, want one about the selector with %q", err, tc.want)
			}
			if len(err.Error()) > 300 {
				t.Errorf("the message has %d bytes, too many to read", len(err.Error()))
			}
		})
	}
}

// Fixed mode's Lease names hold the digest, so a new one would elect a second leader.
func TestDigestIsStable(t *testing.T) {
	s, err := Parse(lowerHalf)
	if got, want := s.Digest(), "a11df446a755"; err != nil || got != want {
		t.Errorf("Digest() = %q, %v; want %q", got, err, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range accepted {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text)
		if err != nil {
			if !strings.Contains(err.Error(), "selector") {
				t.Fatalf("the error does not name the selector: %v", err)
			}
			return
		}
		again, err := Parse(first.String())
		if err != nil || again.Key != first.Key || !again.Ranges.Equal(first.Ranges) {
			t.Fatalf("%q was printed as %q, which parses as %q, %v", text, first, again, err)
		}
	})
}
