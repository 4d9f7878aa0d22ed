// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

// Command chart draws the README's chart, from BenchmarkCost's results on standard input.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	replicas = []int{1, 2, 4, 8}
	panels   = []struct{ unit, title string }{{"read/stock", "Bytes read during updates"}, {"heap/stock", "Heap"}}
	// Later lines are thinner, since several lie on top of each other.
	lines = []struct{ variant, label, style string }{
		{"stock", "stock knative", `stroke="#c0392b" stroke-width="6"`},
		{"leases", "knshard, gate on", `stroke="#1f6fb2" stroke-width="6"`},
		{"excluding", "knshard, gate off", `stroke="#f0b429" stroke-width="2.5"`},
		{"ideal", "best case: selectors set by hand", `stroke="#111" stroke-width="1.5" stroke-dasharray="5 5"`},
	}
	resultLine = regexp.MustCompile(`(?m)^BenchmarkCost/objects=10000/N=(\d+)/variant=([a-z]+)\S*\s+\d+\s+(.*)$`)
)

type point struct {
	variant, unit string
	n             int
}

func main() {
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	results := map[point][]float64{}
	for _, m := range resultLine.FindAllStringSubmatch(string(text), -1) {
		n, _ := strconv.Atoi(m[1])
		for pair := range slices.Chunk(strings.Fields(m[3]), 2) {
			value, _ := strconv.ParseFloat(pair[0], 64)
			p := point{m[2], pair[len(pair)-1], n}
			results[p] = append(results[p], value)
		}
	}

	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 340" font-family="sans-serif" font-size="13" fill="#222">
<title>The cost of all N replicas together, as a multiple of one stock replica's</title>
<rect width="760" height="340" fill="#fff"/>
`)
	for i := range panels {
		drawPanel(&svg, i, results)
	}
	for i, line := range lines {
		x := []int{50, 200, 365, 530}[i]
		fmt.Fprintf(&svg, `<path d="M%d 320h30" %s/><text x="%d" y="324">%s</text>`+"\n", x, line.style, x+36, line.label)
	}
	fmt.Println(svg.String() + "</svg>")
}

func drawPanel(svg *strings.Builder, i int, results map[point][]float64) {
	left := 50 + 375*i
	x := func(n int) int { return left + 43*(n-1) }
	y := func(ratio float64) float64 { return 255 - 26*ratio }
	fmt.Fprintf(svg, `<text x="%d" y="24" font-weight="bold">%s, all replicas</text>`+"\n", left, panels[i].title)
	fmt.Fprintf(svg, `<text x="%d" y="292" text-anchor="middle">replicas</text>`+"\n", left+150)
	for _, n := range replicas {
		fmt.Fprintf(svg, `<path d="M%d %.0fh301" stroke="#ddd"/><text x="%d" y="%.0f" text-anchor="end">%d×</text>`, left, y(float64(n)), left-8, y(float64(n))+4, n)
		fmt.Fprintf(svg, `<text x="%d" y="272" text-anchor="middle">%d</text>`+"\n", x(n), n)
	}
	for _, line := range lines {
		var points []string
		for _, n := range replicas {
			values := slices.Sorted(slices.Values(results[point{line.variant, panels[i].unit, n}]))
			if len(values) == 0 {
				log.Fatalf(`The input has no %s for %s at N=%d: pass the results of "make bench"`, panels[i].unit, line.variant, n)
			}
			points = append(points, fmt.Sprintf("%d,%.1f", x(n), y(values[len(values)/2])))
		}
		fmt.Fprintf(svg, `<polyline points="%s" fill="none" %s/>`+"\n", strings.Join(points, " "), line.style)
	}
}
