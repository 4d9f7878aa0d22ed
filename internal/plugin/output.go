// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

var formats = []string{"wide", "json", "yaml", "name"}

// output is how to print an answer.
type output struct {
	// name is that of the format, without its template.
	name      string
	noHeaders bool
	// template is nil unless the format has one.
	template printers.ResourcePrinter
}

// addFlags returns a function to call once they are parsed.
func (o *output) addFlags(root *cobra.Command) (parse func() error) {
	templates := genericclioptions.NewKubeTemplatePrintFlags()
	root.PersistentFlags().BoolVar(&o.noHeaders, "no-headers", false, "Print only the rows of the table")
	root.PersistentFlags().StringVar(templates.TemplateArgument, "template", "", "The template, or its file, for -o jsonpath or -o go-template")
	root.PersistentFlags().BoolVar(templates.AllowMissingKeys, "allow-missing-template-keys", true, "Let a template name a field that is absent")
	all := strings.Join(slices.Concat(formats, templates.AllowedFormats()), ", ")
	value := root.PersistentFlags().StringP("output", "o", "", "The output format: one of "+all)
	return func() (err error) {
		name, _, _ := strings.Cut(*value, "=")
		o.name = strings.ToLower(name)
		if *value == "" && *templates.TemplateArgument != "" {
			*value = "go-template"
		}
		if *value == "" || slices.Contains(formats, strings.ToLower(*value)) {
			return nil
		}
		o.template, err = templates.ToPrinter(*value)
		if genericclioptions.IsNoCompatiblePrinterError(err) {
			return fmt.Errorf("there is no output format %.100q: use one of %s", name, all)
		}
		return err
	}
}

// separator goes between two answers of a watch.
func (o *output) separator() string {
	switch o.name {
	case "yaml":
		return "---\n"
	case "", "wide":
		return "\n"
	}
	return ""
}

// result is a command's answer. Its text must have been through printable.
type result interface {
	names() []string
	// table is the main one that print shows.
	table(wide bool) grid
	print(w io.Writer, wide bool)
}

func (a *app) print(r result) error {
	// Like kubectl, this shows what a template has made before it failed.
	text, failure := a.output.render(r)
	_, err := a.Out.Write(text)
	return errors.Join(failure, err)
}

func (o *output) render(r result) ([]byte, error) {
	var text bytes.Buffer
	switch {
	case o.template != nil:
		object, err := json.Marshal(r)
		if err != nil {
			return nil, err
		}
		var fields unstructured.Unstructured
		// Unlike the standard library's, this keeps whole numbers whole.
		if err := utiljson.Unmarshal(object, &fields.Object); err != nil {
			return nil, err
		}
		err = o.template.PrintObj(&fields, &text)
		return text.Bytes(), err
	case o.name == "json":
		object, err := json.MarshalIndent(r, "", "    ")
		return append(object, '\n'), err
	case o.name == "yaml":
		return yaml.Marshal(r)
	case o.name == "name":
		for _, name := range r.names() {
			fmt.Fprintln(&text, name)
		}
	case o.noHeaders:
		r.table(o.name == "wide")[1:].print(&text)
	default:
		r.print(&text, o.name == "wide")
	}
	return text.Bytes(), nil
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

// grid is the rows of a table. The first has its headers.
type grid [][]string

func (g grid) print(w io.Writer) {
	columns := printers.GetNewTabWriter(w)
	for _, row := range g {
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

// bar draws a part of a total.
func bar(part, total int64) string {
	const width = 20
	share := float64(part) / float64(max(total, 1))
	filled := int(share*width + 0.5)
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), 100*share)
}

// size rounds up, so that only nothing is 0.
func size(bytes int64) string {
	if bytes < 1_000_000 {
		return fmt.Sprint((bytes+999)/1000, " kB")
	}
	return fmt.Sprint((bytes+999_999)/1_000_000, " MB")
}
