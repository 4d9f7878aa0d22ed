// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// Sizes of a selector, in bytes of a URL.
const (
	// MaxSize holds some 3,000 names. An audit log has the whole URL, and its truncation drops events over 100 KiB.
	MaxSize = 96 << 10
	// CommonSize leaves room for the rest of a URL under nginx's default limit of 8 KiB.
	CommonSize = 7680
)

const (
	// halfLife is how fast a namespace's events are forgotten.
	halfLife = 5 * time.Minute
	// quiet is the count of events below which a namespace is no longer busy.
	quiet = 0.1
	// perBusy is how many namespaces a watch may exclude for each busy one, past
	// CommonSize: where many are busy, others will be.
	perBusy = 4
)

const termPrefix = "metadata.namespace!="

// Selection is the namespaces that one request excludes. The zero value has none.
type Selection struct {
	// Selector is the field selector, and Size its length in a URL that has passed through [Compact].
	Selector string
	Size     int
	// names are sorted.
	names []string
}

// Has reports whether the namespace is excluded.
func (s Selection) Has(namespace string) bool {
	_, found := slices.BinarySearch(s.names, namespace)
	return found
}

// Chooser knows what each namespace has cost one informer.
//
// An excluded namespace sends nothing, so its count of events only fades. Once
// others have overtaken it, it is let through, and soon wins its place back if
// it is still busy. That needs no estimate of what cannot be seen.
type Chooser struct {
	names *Names

	mu      sync.Mutex
	tallies map[string]tally
	faded   time.Time
}

type tally struct {
	events  float64
	objects int
}

// NewChooser returns a Chooser among names, which it adds to.
func NewChooser(names *Names) *Chooser {
	return &Chooser{names: names, tallies: map[string]tally{}, faded: time.Now()}
}

// NoteEvent records an event that was of no use, in a namespace that the Names have.
func (c *Chooser) NoteEvent(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tallies[namespace]
	t.events++
	c.tallies[namespace] = t
}

// NoteObjects records a namespace, and how many objects it has.
func (c *Chooser) NoteObjects(namespace string, objects int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names.Note(namespace)
	c.tallies[namespace] = tally{events: c.tallies[namespace].events, objects: objects}
}

// ForUnpagedRead excludes what it can outside ranges in budget bytes, the largest namespaces first. A [Scan] costs the server less.
func (c *Chooser) ForUnpagedRead(ranges hashrange.Set, budget int) Selection {
	others := c.outside(ranges)
	slices.SortFunc(others, func(a, b candidate) int { return cmp.Or(larger(a, b), busier(a, b), newer(a, b)) })
	return choose(others, func(_, size int) bool { return size <= budget })
}

// ForWatch is ForUnpagedRead with the busiest first. A watch is sent every minute and
// its selector is applied to every event, so it excludes few quiet namespaces, and none for a resource that seems to be unused.
func (c *Chooser) ForWatch(ranges hashrange.Set, budget int) Selection {
	others, busy := c.outside(ranges), 0
	if c.unused() {
		return Selection{}
	}
	for _, o := range others {
		if o.events > 0 {
			busy++
		}
	}
	slices.SortFunc(others, func(a, b candidate) int { return cmp.Or(busier(a, b), larger(a, b), newer(a, b)) })
	return choose(others, func(count, size int) bool { return size <= budget && (size <= CommonSize || count <= perBusy*busy) })
}

func (c *Chooser) unused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.tallies) == 0
}

type candidate struct {
	namespace string
	name
	tally
}

func larger(a, b candidate) int { return cmp.Compare(b.objects, a.objects) }
func busier(a, b candidate) int { return cmp.Compare(b.events, a.events) }
func newer(a, b candidate) int {
	return cmp.Or(b.seen.Compare(a.seen), cmp.Compare(a.namespace, b.namespace))
}

// outside returns the namespaces that may be excluded from a request for ranges.
func (c *Chooser) outside(ranges hashrange.Set) (others []candidate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.names.all()
	c.fade(known)
	for namespace, n := range known {
		if !ranges.Has(n.hash) {
			others = append(others, candidate{namespace, n, c.tallies[namespace]})
		}
	}
	return others
}

func (c *Chooser) fade(known map[string]name) {
	now := time.Now()
	factor := math.Exp2(-now.Sub(c.faded).Seconds() / halfLife.Seconds())
	c.faded = now
	for namespace, t := range c.tallies {
		t.events *= factor
		if t.events < quiet {
			t.events = 0
		}
		if _, exists := known[namespace]; exists && t != (tally{}) {
			c.tallies[namespace] = t
		} else {
			delete(c.tallies, namespace)
		}
	}
}

// choose takes candidates in order while they fit. Equal sets give equal selectors.
func choose(candidates []candidate, fits func(count, size int) bool) Selection {
	var s Selection
	for _, c := range candidates {
		size := s.Size + len(","+termPrefix) + len(url.QueryEscape(fields.EscapeValue(c.namespace)))
		if !fits(len(s.names)+1, size) {
			break
		}
		s.names = append(s.names, c.namespace)
		s.Size = size
	}
	slices.Sort(s.names)
	terms := make([]string, len(s.names))
	for i, namespace := range s.names {
		terms[i] = termPrefix + fields.EscapeValue(namespace)
	}
	s.Selector = strings.Join(terms, ",")
	return s
}
