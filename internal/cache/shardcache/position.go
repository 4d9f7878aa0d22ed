// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/knshard/knshard/internal/pure/hashrange"
)

// position says how far each watched range has come. One watch serves ranges
// that were read at different versions, so it resumes from the lowest, and the
// ranges that are ahead drop what they have seen.
type position struct {
	ranges hashrange.Set
	resume string
	// previous is the version that the last watch was at before resume, if it has advanced.
	previous string
	ahead    []lead
	// reread were read while they were watched. The cache is ahead there, but handlers have yet to hear of the deletions.
	reread []lead
	// waiting were read, and are watched from the next watch on.
	waiting []lead
	// partial are watched or waiting, and their read has not ended.
	partial hashrange.Set
}

type lead struct {
	ranges  hashrange.Set
	version string
}

// begin has ranges watched from version while they are still being read. By the
// end of a long read, the server would have forgotten what has happened since.
func (p *position) begin(ranges hashrange.Set, version string) {
	p.add(ranges, version)
	p.partial = p.partial.Union(ranges)
}

// add takes in that ranges were read at version. It reports whether some wait for a new watch.
func (p *position) add(ranges hashrange.Set, version string) bool {
	p.partial = p.partial.Minus(ranges)
	if watched := ranges.Intersect(p.ranges); !watched.Empty() && newer(version, p.resume) {
		p.reread = append(p.reread, lead{watched, version})
	}
	unwatched := ranges.Minus(p.ranges)
	if unwatched.Empty() {
		return false
	}
	p.waiting = append(narrowed(p.waiting, hashrange.All().Minus(unwatched)), lead{unwatched, version})
	return true
}

// joinWaiting is for when no watch is open.
func (p *position) joinWaiting() {
	for _, l := range p.waiting {
		switch {
		case p.ranges.Empty():
			p.resume = l.version
		case newer(l.version, p.resume):
			p.ahead = append(p.ahead, l)
		default:
			p.ahead = append(p.ahead, lead{p.ranges, p.resume})
			p.resume = l.version
		}
		p.ranges = p.ranges.Union(l.ranges)
	}
	p.waiting = nil
}

// narrow forgets what is outside ranges.
func (p *position) narrow(ranges hashrange.Set) {
	p.ranges = p.ranges.Intersect(ranges)
	p.partial = p.partial.Intersect(ranges)
	p.ahead = narrowed(p.ahead, ranges)
	p.waiting = narrowed(p.waiting, ranges)
}

func narrowed(leads []lead, ranges hashrange.Set) (kept []lead) {
	for _, l := range leads {
		if left := l.ranges.Intersect(ranges); !left.Empty() {
			kept = append(kept, lead{left, l.version})
		}
	}
	return kept
}

// known returns the ranges that were read, and are watched or about to be.
func (p *position) known() hashrange.Set {
	known := slices.Clone(p.ranges)
	for _, l := range p.waiting {
		known = append(known, l.ranges...)
	}
	return hashrange.NewSet(known...).Minus(p.partial)
}

// since returns the ranges that reflect version.
func (p *position) since(version string) hashrange.Set {
	return p.reaching(version, narrowed(p.reread, p.ranges))
}

// followed returns the ranges in which no event up to version is still to come.
func (p *position) followed(version string) hashrange.Set {
	return p.reaching(version, nil)
}

func (p *position) reaching(version string, more []lead) hashrange.Set {
	var current []hashrange.Range
	for _, l := range slices.Concat([]lead{{p.ranges, p.resume}}, p.ahead, p.waiting, more) {
		if reached(l.version, version) {
			current = append(current, l.ranges...)
		}
	}
	return hashrange.NewSet(current...).Minus(p.partial)
}

// seen reports whether an event of that version at hash is a repeat, or from before its range was first read.
func (p *position) seen(hash uint64, version string) bool {
	return leadsPast(p.ahead, hash, version)
}

// wasReread reports whether a later read already has the outcome of such an event.
func (p *position) wasReread(hash uint64, version string) bool {
	return leadsPast(p.reread, hash, version)
}

func leadsPast(leads []lead, hash uint64, version string) bool {
	for _, l := range leads {
		if l.ranges.Has(hash) && !newer(version, l.version) {
			return true
		}
	}
	return false
}

// advance records that the watch has delivered version.
func (p *position) advance(version string) {
	if version != p.resume {
		p.previous = p.resume
	}
	p.resume = version
	passed := func(l lead) bool { return newer(version, l.version) }
	p.ahead = slices.DeleteFunc(p.ahead, passed)
	p.reread = slices.DeleteFunc(p.reread, passed)
}

// stepBack has the next watch begin below a version that the server has reached. It may repeat one event, which is dropped.
func (p *position) stepBack() {
	if older(p.previous, p.resume) {
		p.ahead = append(p.ahead, lead{p.ranges, p.resume})
		p.resume = p.previous
	}
}

// oldest returns the lowest version that the watch is at, or will go back to. It is empty with none.
func (p *position) oldest() (oldest string) {
	if !p.ranges.Empty() {
		oldest = p.resume
	}
	for _, l := range p.waiting {
		if oldest == "" || older(l.version, oldest) {
			oldest = l.version
		}
	}
	return oldest
}

// newest returns the highest version that the cache reflects anywhere.
func (p *position) newest() string {
	newest := p.resume
	for _, l := range slices.Concat(p.ahead, p.reread, p.waiting) {
		if newer(l.version, newest) {
			newest = l.version
		}
	}
	return newest
}

// reached reports whether a is known to be b or later.
func reached(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return a == b && a != "" || err == nil && order >= 0
}

// older is false of versions that cannot be compared.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// newer is true of versions that cannot be compared, such as a fake client's:
// an event that is repeated does less harm than one that is lost.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}
