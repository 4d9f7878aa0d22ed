// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// format is the value of --output.
type format string

var formats = []string{"wide", "json", "yaml", "name"}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "string" }

func (f *format) Set(value string) error {
	if value = strings.ToLower(value); !slices.Contains(formats, value) {
		return fmt.Errorf("use one of %s", strings.Join(formats, ", "))
	}
	*f = format(value)
	return nil
}

// result is a command's answer. Its text must have been through printable.
type result interface {
	names() []string
	print(w io.Writer, wide bool)
}

func (a *app) print(r result) error {
	var text []byte
	var err error
	switch a.output {
	case "json":
		text, err = json.MarshalIndent(r, "", "    ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(r)
	case "name":
		for _, name := range r.names() {
			text = append(text, name+"\n"...)
		}
	default:
		w := printers.GetNewTabWriter(a.Out)
		r.print(w, a.output == "wide")
		return w.Flush()
	}
	if err != nil {
		return err
	}
	_, err = a.Out.Write(text)
	return err
}

// printable escapes whatever a terminal might act on, such as control
// characters and changes of writing direction.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func printables(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = printable(text)
	}
	return out
}

func row(w io.Writer, cells ...string) {
	for i, cell := range cells {
		if cell == "" {
			cells[i] = "-"
		}
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

// bar draws a share of all objects.
func bar(objects, total int) string {
	const width = 20
	share := float64(objects) / float64(max(total, 1))
	filled := int(share*width + 0.5)
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), 100*share)
}
