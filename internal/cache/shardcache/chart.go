// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package shardcache

// chart tells when the process's Names have every namespace in which the resource has an object.
//
// A request across all namespaces excludes only names that are known, and the name of whatever it
// brings is noted. So after one such read, and for as long as such watches follow it with no
// gap, no namespace is unknown. That needs no right to Namespaces, and holds of objects that have outlived theirs.
type chart struct {
	// generation is that of the Names when the read and the watches began.
	generation int
	// scanned is the version of the last such read. The watches have brought what is after since, up to through.
	scanned, since, through string
}

// enter begins again if a name has been forgotten.
func (c *chart) enter(generation int) {
	if generation > c.generation {
		*c = chart{generation: generation}
	}
}

// read takes in such a read, which has ended.
func (c *chart) read(generation int, version string) {
	c.enter(generation)
	if generation == c.generation {
		c.scanned = version
	}
}

// watch takes in that such a watch is being opened from version.
func (c *chart) watch(generation int, version string) {
	c.enter(generation)
	if !reached(version, c.since) || !reached(c.through, version) {
		c.since = version
		c.through = version
	}
}

// advance takes in an event of a watch that was opened in that generation.
func (c *chart) advance(generation int, version string) {
	if generation == c.generation && reached(version, c.through) {
		c.through = version
	}
}

// completeAt returns the latest version at which no namespace with an object is missing from that generation's names.
func (c *chart) completeAt(generation int) (version string, ok bool) {
	return c.through, generation == c.generation && reached(c.scanned, c.since) && reached(c.through, c.scanned)
}
