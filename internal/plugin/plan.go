// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package plugin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/knshard/knshard/internal/pure/balance"
	"github.com/knshard/knshard/internal/pure/hashrange"
	"github.com/knshard/knshard/internal/pure/table"
)

// plan is the answer of "plan".
type plan struct {
	Key       hashrange.Key `json:"key"`
	Resources []string      `json:"resources"`
	// Namespace is set if only that one was counted.
	Namespace string `json:"namespace,omitempty"`
	Objects   int    `json:"objects"`
	// Counts has an entry for each of Resources.
	Counts []counted `json:"counts"`
	// Equal and Balanced have a share for each replica.
	Equal    []share     `json:"equal"`
	Balanced []share     `json:"balanced"`
	TooBig   []namespace `json:"tooBig"`
	// Children counts the objects whose controlling owner is of a counted resource.
	Children int `json:"children"`
	// MemoryLimit is a quantity, for each replica under Key.
	MemoryLimit string `json:"memoryLimit"`
	// Advice is the key to use, which may be another, and the limit that goes with it.
	Advice advice `json:"advice"`

	// crowded is the namespace for which that is the owner key.
	crowded string
}

type counted struct {
	Resource string `json:"resource"`
	Selector string `json:"selector,omitempty"`
	Objects  int    `json:"objects"`
	Bytes    int64  `json:"bytes"`
	Whole    bool   `json:"whole,omitempty"`
}

type share struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Selector is empty under the owner key, which only lease mode has.
	Selector string `json:"selector"`
}

type namespace struct {
	Name    string `json:"name"`
	Objects int    `json:"objects"`
	Bytes   int64  `json:"bytes"`
}

type advice struct {
	Key         hashrange.Key `json:"key"`
	MemoryLimit string        `json:"memoryLimit"`
}

func newPlan(t *tally, key hashrange.Key, replicas int) *plan {
	points, whole := t.points(key)
	p := &plan{Key: key, TooBig: []namespace{}, MemoryLimit: memoryLimit(points, whole, replicas)}
	for _, c := range t.counts {
		p.Resources = append(p.Resources, printable(c.name))
		p.Counts = append(p.Counts, counted{printable(c.name), printable(c.selectors.labels), c.total.Objects, c.total.Bytes, !t.divides(key, c)})
		p.Objects += c.total.Objects
		p.Children += c.children
	}
	newShare := func(ranges hashrange.Set) share {
		load := points.Within(ranges).Total()
		s := share{Objects: load.Objects, Bytes: load.Bytes}
		if key.Selectable() {
			s.Selector = hashrange.Selector{Key: key, Ranges: ranges}.String()
		}
		return s
	}
	for i, ranges := range balance.Plan(points, replicas) {
		p.Equal = append(p.Equal, newShare(hashrange.Set{hashrange.Equal(uint64(i), uint64(replicas))}))
		p.Balanced = append(p.Balanced, newShare(ranges))
	}
	p.Advice = advice{key, p.MemoryLimit}
	if key != hashrange.Namespace {
		return p
	}
	p.TooBig = tooBig(t.namespaces(key), replicas)
	// The owner key is no use for a namespace that is big with what it leaves whole.
	if crowded := tooBig(t.namespaces(hashrange.Owner), replicas); len(crowded) > 0 {
		p.crowded = crowded[0].Name
		byOwner, undivided := t.points(hashrange.Owner)
		p.Advice = advice{hashrange.Owner, memoryLimit(byOwner, undivided, replicas)}
	}
	return p
}

// tooBig returns the namespaces that keep the shares from being level, the largest first.
func tooBig(loads map[string]table.Load, replicas int) []namespace {
	members := make([]balance.Member, replicas)
	for _, load := range loads {
		members[0].Load = members[0].Load.Plus(load)
	}
	found := []namespace{}
	for name, load := range loads {
		if name != "" && balance.TooBig(load, members) {
			found = append(found, namespace{printable(name), load.Objects, load.Bytes})
		}
	}
	slices.SortFunc(found, func(a, b namespace) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return found
}

const (
	// emptyProcess is the memory of a controller with no objects, such as Tekton's.
	emptyProcess = 70 << 20
	// uneven is how much more than the mean a replica may hold before levelling begins.
	uneven = 1.15
	// collector is how much a Go process takes for each byte that it holds, at the default GOGC.
	collector = 2
	limitStep = 16 << 20
)

// memoryLimit leaves room for the loss of one replica.
func memoryLimit(points balance.Points, whole int64, replicas int) string {
	all := balance.Measure("", hashrange.All(), points)
	mean := all.Load.Bytes / int64(max(replicas-1, 1))
	heaviest := min(int64(uneven*float64(max(mean, all.Largest.Bytes))), all.Load.Bytes)
	steps := (emptyProcess + collector*(whole+heaviest) + limitStep - 1) / limitStep
	return fmt.Sprint(steps*limitStep>>20, "Mi")
}

func (p *plan) names() (selectors []string) {
	for _, s := range p.Balanced {
		if s.Selector != "" {
			selectors = append(selectors, s.Selector)
		}
	}
	return selectors
}

func (p *plan) table(wide bool) grid {
	var total int64
	for _, s := range p.Equal {
		total += s.Bytes
	}
	cells := func(s share) []string { return []string{bar(s.Bytes, total), strconv.Itoa(s.Objects), size(s.Bytes)} }
	g := grid{{"REPLICA", "LOAD", "OBJECTS", "BYTES"}}
	if wide {
		g[0] = append(g[0], "WITH EQUAL RANGES", "OBJECTS", "BYTES")
	}
	for i, s := range p.Balanced {
		row := append([]string{strconv.Itoa(i)}, cells(s)...)
		if wide {
			row = append(row, cells(p.Equal[i])...)
		}
		g = append(g, row)
	}
	return g
}

func (p *plan) print(w io.Writer, wide bool) {
	var where string
	if p.Namespace != "" {
		where = " in namespace " + p.Namespace
	}
	fmt.Fprintf(w, "%d objects%s, sharded by %s over %d replicas\n\n", p.Objects, where, p.Key, len(p.Equal))
	counts := grid{{"RESOURCE", "OBJECTS", "BYTES", "CACHED", "SELECTOR"}}
	for _, c := range p.Counts {
		cached := "divided"
		if c.Whole {
			cached = "whole"
		}
		counts = append(counts, []string{c.Resource, strconv.Itoa(c.Objects), size(c.Bytes), cached, c.Selector})
	}
	counts.print(w)
	fmt.Fprintln(w)
	p.table(wide).print(w)
	p.printAdvice(w)
	if wide && p.Key.Selectable() {
		printSelectors(w, "Lease mode finds those shares by itself. For fixed mode, their selectors are:", p.Balanced)
		printSelectors(w, "Those of the equal ranges are:", p.Equal)
	}
}

func (p *plan) printAdvice(w io.Writer) {
	if len(p.TooBig) > 0 {
		fmt.Fprintln(w, "\nThese namespaces are too big to level:")
	}
	for _, ns := range p.TooBig {
		fmt.Fprintf(w, "  %s: %d objects, %s\n", ns.Name, ns.Objects, size(ns.Bytes))
	}
	fmt.Fprintf(w, "\nUnder the %s key, give each replica a memory limit of %s.\n", p.Key, p.MemoryLimit)
	switch {
	case p.Advice.Key != p.Key:
		fmt.Fprintf(w, "Prefer the owner key, which divides the work of the namespace %s. It needs a memory limit of %s; --key owner shows why.\n", p.crowded, p.Advice.MemoryLimit)
	case len(p.TooBig) > 0:
		fmt.Fprintln(w, "The owner key would not help, since what makes those namespaces big stays whole under it.")
	case p.Key == hashrange.Owner:
		fmt.Fprintln(w, "This key needs lease mode, with bucket.ByOwner or ctrlshard.ByOwner. It divides memory and work, and every replica still receives every event.")
		fmt.Fprintln(w, "A child whose type controls other objects counts twice: for its own replica, and for its owner's.")
	}
}

func printSelectors(w io.Writer, title string, shares []share) {
	fmt.Fprintf(w, "\n%s\n", title)
	for i, s := range shares {
		fmt.Fprintf(w, "  %d: %s\n", i, cmp.Or(s.Selector, "none: nothing is left for this replica"))
	}
}
