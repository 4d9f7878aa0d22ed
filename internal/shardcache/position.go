// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/knshard/knshard/internal/hashrange"
)

// position says how far each watched range has come. One watch serves ranges
// that were read at different versions, so it resumes from the lowest, and the
// ranges that are ahead drop what they have seen.
type position struct {
	ranges hashrange.Set
	resume string
	ahead  []lead
}

type lead struct {
	ranges  hashrange.Set
	version string
}

// join adds ranges that were read at version. The watch must be re-opened.
func (p *position) join(ranges hashrange.Set, version string) {
	switch {
	case p.ranges.Empty():
		p.resume, p.ahead = version, nil
	case newer(version, p.resume):
		p.ahead = append(p.ahead, lead{ranges, version})
	default:
		p.ahead = append(p.ahead, lead{p.ranges, p.resume})
		p.resume = version
	}
	p.ranges = p.ranges.Union(ranges)
}

// seen reports whether the cache already reflects version at hash.
func (p *position) seen(hash uint64, version string) bool {
	for _, l := range p.ahead {
		if l.ranges.Has(hash) && !newer(version, l.version) {
			return true
		}
	}
	return false
}

// advance records that the watch has delivered version.
func (p *position) advance(version string) {
	p.resume = version
	if len(p.ahead) > 0 {
		p.ahead = slices.DeleteFunc(p.ahead, func(l lead) bool { return newer(version, l.version) })
	}
}

// newest returns the highest version that the cache reflects anywhere.
func (p *position) newest() string {
	newest := p.resume
	for _, l := range p.ahead {
		if newer(l.version, newest) {
			newest = l.version
		}
	}
	return newest
}

// reached reports whether a is known to be b or later.
func reached(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order >= 0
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
