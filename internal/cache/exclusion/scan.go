// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package exclusion

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

const (
	// walkCost is the server's time to walk past an object, over its time to test one against a term.
	walkCost = 8
	// pageCost is how many bytes of objects cost the server about as much to send as a page costs it to begin.
	pageCost = 64 << 10
	// firstSlack is for while the size of the objects is unknown.
	firstSlack = 16
)

// Scan chooses the exclusions for each page of one read.
//
// The server tests every object that it passes against every term, but it goes through
// the namespaces in order. So a page excludes only the next few, and its limit is such
// that it ends soon after them. A wrong guess brings more pages or more objects, and loses none.
type Scan struct {
	// ahead are the known namespaces from the one in which the last page ended, in the server's order.
	ahead []candidate
	// width is the number of terms at which testing them costs as much as the walk that each page begins with.
	width int
	// window is how many of ahead the last page was to cover.
	window int

	// perNamespace is how many objects a wanted namespace has lately had. least is for when that has proved far too low.
	perNamespace float64
	least, slack int
}

// NewScan returns a Scan for a read that is about to begin.
func (c *Chooser) NewScan() *Scan {
	ahead := c.outside(nil)
	slices.SortFunc(ahead, func(a, b candidate) int { return inServerOrder(a, b.namespace) })
	return &Scan{ahead: ahead, width: int(math.Sqrt(float64(walkCost * len(ahead)))), perNamespace: 1, slack: firstSlack}
}

// inServerOrder goes by the objects' keys, in which "a-b/x" comes before "a/x".
func inServerOrder(c candidate, namespace string) int {
	return strings.Compare(c.namespace+"/", namespace+"/")
}

// Next returns what the next page for ranges is to exclude, in budget bytes. limit is 0 if the page may be of any size.
func (s *Scan) Next(ranges hashrange.Set, budget int) (excluded Selection, limit int) {
	others := slices.DeleteFunc(slices.Clone(s.ahead), func(c candidate) bool { return ranges.Has(c.hash) })
	excluded = choose(others, func(count, size int) bool { return size <= budget && (size <= CommonSize || count <= s.width) })
	terms := len(excluded.names)
	if terms == 0 || terms == len(others) {
		s.window = 0
		return excluded, 0
	}
	s.window, _ = slices.BinarySearchFunc(s.ahead, others[terms].namespace, inServerOrder)
	return excluded, max(int(s.perNamespace*float64(s.window-terms)), s.least) + s.slack
}

// Page is what a Scan needs to know of one that has objects.
type Page struct {
	// Objects counts them by namespace.
	Objects map[string]int
	// Namespace and Bytes are those of the last one.
	Namespace string
	Bytes     int64
}

// Passed takes in the page that Next was for.
func (s *Scan) Passed(ranges hashrange.Set, p Page) {
	at, known := slices.BinarySearchFunc(s.ahead, p.Namespace, inServerOrder)
	begun := s.ahead[:at]
	if known {
		begun = s.ahead[:at+1]
	}
	var wanted, objects, largest int
	for _, c := range begun {
		if ranges.Has(c.hash) {
			wanted++
			objects += p.Objects[c.namespace]
			largest = max(largest, p.Objects[c.namespace])
		}
	}
	// One huge namespace says nothing of the next.
	if wanted > 1 {
		s.perNamespace = float64(objects-largest) / float64(wanted-1)
	}
	// It has met a large namespace, or unknown ones.
	s.least = 0
	if at < s.window/2 {
		for _, n := range p.Objects {
			s.least += 2 * n
		}
	}
	s.slack = int(pageCost/cmp.Or(p.Bytes, 1)) + 1
	s.ahead = s.ahead[at:]
}
